import assert from "node:assert";
import { test } from "node:test";
import { euros } from "./money.js";

test("cents are always shown", () => {
  assert.equal(euros(600), "€6.00");
});
