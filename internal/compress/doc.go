// Package compress shortens a conversation without losing it: what it does not keep verbatim it
// condenses into one summary, whose references lead back into the record.
//
// A result is a valid list of messages within the budget: the first messages, the summary, and
// later messages in their order. That is the shape in which the record recognises copies. The
// package does no I/O, and the same input gives the same result.
//
// # The budget
//
// It is half of the messages' size, and at most 40% of Hermes's threshold. It is spent in this order:
//
//  1. The first message and the latest turn. If they take over 70% of the budget, their longest texts lose their
//     middle.
//  2. Recent turns: a quarter of the rest, or half without a topic.
//  3. Turns that are about the topic, up to 70% of the budget.
//  4. A summary by the user's model, where Hermes offers one, up to 12%.
//  5. Quotations in the summary, each with a reference: sentences on the topic, and then those that say most.
//
// A call always stays with its results. Topics are matched by their words, with English endings removed; synonyms are
// not. Tokens are estimates: four characters of ASCII, or one of Chinese.
package compress
