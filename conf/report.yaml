output: results          # the study's folder
reference: null          # the method or label that the others are set against; the primary model
plugins: []              # loose plugin files, whose metrics then say which direction is better
