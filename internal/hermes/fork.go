package hermes

// ForkMark stands in the id of a session that a restore merged in beside another version of itself, after the id that it had.
const ForkMark = "_restored_"
