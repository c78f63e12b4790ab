# Settings for Falco with which `sandrill detections` can place the alerts of any rule. Copy the file to /etc/falco/config.d.

json_output: true

# By default only the first rule that fits an event fires, so one that fires for every call could hide the others.
rule_matching: all

append_output:
  - match:
      source: syscall
    extra_fields:
      - thread.cgroups
      - proc.pid
      - proc.ppid
      - proc.apid[2]
      - proc.apid[3]
      - proc.apid[4]
      - proc.apid[5]
      - proc.apid[6]
      - proc.apid[7]
      - proc.apid[8]
      - proc.apid[9]
      - proc.apid[10]
      - proc.apid[11]
      - proc.apid[12]
