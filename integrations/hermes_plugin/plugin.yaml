name: herma
version: 1.3.0
description: herma's limits, guard and context engine, each if switched on, and the /herma command.
