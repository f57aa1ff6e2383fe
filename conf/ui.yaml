output: results          # the study's folder
port: 5000               # on 127.0.0.1; the next free one if it is taken
