"""Choose the tests that a change can affect, and reuse the results of the others.

1. While tests run, `tracing/dependencies.py` notes what each one calls, reads and leaves changed.
2. Afterwards `refresh` puts that into the `record`, with an `outline` of each module and the
   `fingerprints` of all else. `kept_state` finds what each cache or registry was computed from,
   by the `call_graph`.
3. Before the next run, `impact` compares the record with what is there now, and follows each
   difference through the names that code uses. `import_effects` says what else a statement can do.
4. `selector` turns that into the tests to run and the files to collect.
5. `second_round` finds the tests that are affected by what those did. pytest starts again for them.
6. `order_dependence` has all tests run if a failure may be due to leaving some out.

Every doubt is settled by running the test.
"""
