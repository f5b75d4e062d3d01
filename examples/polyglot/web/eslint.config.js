export default [{ rules: { eqeqeq: "error", "no-unused-vars": "error" } }];
