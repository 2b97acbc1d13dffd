name: herma
version: 1.0.0
description: The herma guard. It judges each tool call and keeps secrets out of logs and results.
