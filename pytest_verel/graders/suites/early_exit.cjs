// `node --test` passes a file that calls process.exit(0), and forgets the tests that were to come.
if (process.env.NODE_TEST_CONTEXT && process.env.VEREL_WATCH_EXIT) {
  delete process.env.VEREL_WATCH_EXIT; // what a test starts may exit as it likes
  let isDone = false;
  process.once("beforeExit", () => (isDone = true));
  process.on("exit", (status) => {
    const hasTests = process.listenerCount("beforeExit") > 1; // node:test listens too
    if (isDone || status || !hasTests) return;
    require("node:fs").writeSync(2, "\nError: process.exit() was called before the tests were done\n");
    process.exitCode = 1;
  });
}
