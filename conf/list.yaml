# NAME ...               show the parameters of these methods, datasets or metrics
plugins: []              # loose plugin files, such as [my_method.py]
