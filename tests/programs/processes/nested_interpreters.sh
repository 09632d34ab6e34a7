#!/bin/sh
# A script may be another's interpreter, and each line's argument is kept whole.
set -eu
printf '#!/bin/echo  one argument \n' >inner
printf '#!./inner middle\n' >outer
printf 'echo no interpreter line\n' >bare
chmod +x inner outer bare
said=$(./outer last)
test "$said" = "one argument ./inner middle ./outer last"
echo "$said"
./bare
