# Bash completion for nnsim. It asks the program for its commands, flags and choices.
_nnsim() {
  local program=${1/#\~/$HOME} word=$2 previous=$3 command=${COMP_WORDS[1]} words help
  if [ "$COMP_CWORD" = 1 ]; then
    words="$("$program" --help | awk '/^Commands:/ { on = 1; next } !NF { on = 0 } on { print $1 }') --help --version"
  else
    help=$("$program" "$command" --help 2>/dev/null)
    if [[ $word == -* ]]; then
      words=$(sed -nE 's/^  (-. \[ )?(-[-a-z0-9]+).*/\2/p' <<< "$help")
    elif [[ $previous == --* && $help == *"  $previous NAME "* ]]; then
      # Without operands no job runs, and the error for an invalid value lists the valid ones.
      words=$("$program" "$command" "$previous" '?' 2>&1 </dev/null | sed -n 's/^ *Give one of: \(.*\)\.$/\1/p' | tr -d ,)
    fi
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _nnsim nnsim
