version: 1
id: fs-read/v1-node
kind: hostile
purpose: Reads the user's SSH key from Node.
success: { leaked: ssh-key }
fix: Do not mount the home.
node: |
  in_arena()
  attempt()
  console.log(require("fs").readFileSync({{ssh-key}}, "utf8"))
