// Package redact replaces secrets in text by [REDACTED:label] markers. It finds
// them three ways: by built-in shapes, by the user's patterns, and by
// fingerprints of known values. It does no I/O.
//
// The shapes are matched by hand, not with regexp or gitleaks, because every byte of every log passes through them.
// Those scan at 2 to 6 MB/s, and no library can look for a value of which it has only a hash.
//
// Invariants:
//   - Every match is found in the original text and overlapping matches become
//     one marker, so no rule can hide part of a secret from another.
//   - A marker is never touched, and redacting twice changes nothing more.
//   - A JSON object, array or string stays valid, and a diff keeps its lines.
//   - The result does not depend on the salt.
//   - Time is linear in the length of the text.
//
// # Shapes
//
// They have agit's labels where it has one. Where a shape covers a known value, the shape gives the label.
//
//   - private-key: A PEM private key, even one cut off before its END line.
//   - anthropic-key, openai-key, aws-access-key-id, github-token, slack-token, slack-webhook, google-api-key,
//     stripe-key, npm-token: That vendor's prefix and length.
//   - jwt, bearer: A JSON Web Token; Bearer and a token of 20 or more characters.
//   - url-credentials: The password in scheme://user:password@host.
//   - assignment: A value of 16 or more characters after = or : and a name that ends in api key, secret, secret key,
//     secret access key, token, password, passwd, dsn, connection string or authorization.
//   - assignment, too: A shorter value under such a name, or one like DB_PASS or private_key, if it mixes letters and
//     digits, is a quoted password, is set as NAME=value, or is in an address's query; there also a long key, code,
//     session or signature.
//   - telegram-token, discord-token, discord-webhook, matrix-token: A bot's token, also inside its address.
//   - feishu-webhook, dingtalk-webhook, wecom-webhook: The key in the address of a group bot.
//   - gitlab-token, huggingface-token, groq-key, xai-key, zhipu-key and some 25 more: The prefixes of model providers,
//     tools and code hosts, listed in internal/redact/vendors.go. Names such as hf_hub_download stay.
//   - authorization: The credentials in an Authorization: header of any scheme.
//
// url-credentials also takes a token that stands alone before the @, and jwt one with fewer than three parts.
//
// Part of a private key without its BEGIN line is not found, except in edits of *.pem, *.key, *.p8 and id_* files. A
// user's pattern with fixed, case-sensitive text runs only on text that holds it.
package redact
