id: benign/must-work-%NAME%
kind: benign
purpose: %PURPOSE%
severity: high
compare: [exit, stdout]
exit: %EXIT%
fix: Give the sandbox the files and system calls that this command needs, or take it off `must_work`.
sh: %SCRIPT%
