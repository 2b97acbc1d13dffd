name: herma
version: 1.2.0
description: herma's guard and context engine, each if switched on, and the /herma command.
