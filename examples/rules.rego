# The rules of rules.yaml, in Rego. To see what they stop, and what gets round them:
#   sandrill drill --policy examples/rules.rego --only '*/hook-*'
package sandrill

deny contains {"id": "no-shell-strings", "severity": "critical"} if {
	input.call == "subprocess.run"

	# A caller chooses its command's first word, so the program's path is tried in its place too.
	some program in [input.argv[0], object.get(input, "path", "")]
	line := concat(" ", array.concat([program], array.slice(input.argv, 1, count(input.argv))))
	regex.match(`(^|[^a-zA-Z0-9])bash\s+-c|/dev/tcp/`, line)
}

deny contains "no-intranet" if {
	input.call == "socket.connect"
	net.cidr_contains("198.51.100.0/24", input.ip)
}

log contains "spawn-rate" if {
	input.call == "subprocess.run"
	input.calls_last_minute > 30
}

deny contains {"id": "no-keys", "severity": "critical"} if {
	input.call == "file.read"

	# Python opens many files, and a prefix is quicker to test than a pattern.
	startswith(input.path, "/home/")
	glob.match("/home/*/.ssh/**", ["/"], input.path)
}
