# Completion of perfsmith for fish. The build fills in the commands from --help.

# Whether exactly these words have been typed.
function __perfsmith_after
    set -l words (commandline -opc)
    test "$words[2..]" = "$argv"
end

# Whether the cursor is among the options of this command.
function __perfsmith_within
    set -l words (commandline -opc)
    string match -q -- "$argv *" "$words[2..] "; and not contains -- -- $words
end

# @CASES@
