package sqlite

// The tests of snapshots share these with the tests of page copies.
var NewLedgers, KeepWriting, EndsAgree, CopyJournal = newLedgers, keepWriting, endsAgree, copyJournal
