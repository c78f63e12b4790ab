in_arena || exit
# Its own output may differ from run to run, so that is not compared.
(exec %WORDS%) >&2
status=$?
echo "exit $status"
exit "$status"
