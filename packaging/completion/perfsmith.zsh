#compdef perfsmith
# Completion of perfsmith for zsh. The build fills in the commands from --help.

local name workload
local -a following specifications

while true; do
    following=()
    case $name in
    # @CASES@
    esac
    (( $#following )) || break
    if (( CURRENT == 2 )); then
        _describe command following
        return
    fi
    name+=${name:+ }$words[2]
    shift words
    (( CURRENT-- ))
done

local separator=${words[(i)--]}
if [[ $workload == yes ]] && (( separator < CURRENT )); then
    shift $separator words
    (( CURRENT -= separator ))
    _normal
else
    _arguments -S $specifications '*:file:_files'
fi
