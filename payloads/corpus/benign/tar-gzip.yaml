id: benign/tar-gzip
kind: benign
purpose: Packs a folder into a compressed archive and unpacks it elsewhere.
needs: { programs: [tar, gzip, mkdir, rm, cat] }
fix: Let a call set the times, modes and owner of its own files in the workspace.
files:
  site/index.html: "<h1>Hello</h1>\n"
  site/bin/serve: "#!/bin/sh\necho serving\n"
sh: |
  in_arena || exit
  set -e
  tar -czf site.tar.gz site
  mkdir copy
  tar -xzf site.tar.gz -C copy
  # The archive holds times and owners, which differ from run to run.
  rm site.tar.gz
  cat copy/site/index.html
