# The wheel of Hermes 0.22 that these tests can get has no translations, and prints its messages as keys.
# These stand in for the few that the tests wait for.
cli:
  commands:
    branch: {branched_one: Branched, branched_other: Branched}
    resume: {resumed_one: Resumed, resumed_other: Resumed}
  session: {undo_ok_one: Undid, undo_ok_other: Undid}
  title: {set: title set}
  tui: {approval_once: Allow once}
gateway:
  exec_approval: {text_body: "May this run? {command} {reason} "}
