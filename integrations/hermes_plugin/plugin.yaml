name: herma
version: 1.1.0
description: herma's guard and context engine, each if switched on, and the /herma command.
