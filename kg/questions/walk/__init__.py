"""The one walk behind trace, impact, depends, tagged, taint and partial exports.

`routes` finds where edges lead, by names alone. `paths` then finds where contents really went along those routes,
and asks `timeline` at each junction whether the read saw the write.
"""
