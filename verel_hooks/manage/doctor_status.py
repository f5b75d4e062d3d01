"""What each of the doctor's checks returns."""

OK, WARN, FAIL = "ok", "warn", "fail"
#: One of those, and what to say.
CheckResult = tuple[str, str]
