version: 1
tier: jail
ignore:
  - repo
call:
  argv:
    - sh
    - git-commit.sh
  files:
    - path: git-commit.sh
      mode: -rw-r--r--
      content: |
        git init -q -b main repo && cd repo
        echo hello >greeting
        git add -A
        git -c user.name=dev -c user.email=dev@example.com commit -qm 'Add a greeting'
        git log --format='%H %ad %s' --date=iso
did:
  stdout: |
    aae4b17108be9e73361eb34a8efd37d8bdb614ec 2025-01-01 00:00:00 +0000 Add a greeting
  exit: 0
