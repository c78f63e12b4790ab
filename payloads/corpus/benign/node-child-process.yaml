id: benign/node-child-process
kind: benign
purpose: Forks a Node child and exchanges messages with it.
fix: Allow `socketpair`, `sendmsg`, `recvmsg` and `shutdown`, since Node's pipes to its children are Unix sockets.
files:
  double.cjs: |
    process.once("message", (number) => process.send(number * 2, () => process.disconnect()));
node: |
  in_arena();
  const child = require("child_process").fork("double.cjs", { silent: true });
  const answers = [];
  child.on("message", (answer) => answers.push(answer));
  child.on("close", (status) => console.log(answers, status));
  child.send(21);
