package limits

import (
	"os"
	"strings"
	"time"
	_ "time/tzdata" // Windows and small containers have no zone files
)

// offsetLayout names a zone that has no other name.
const offsetLayout = "UTC-07:00"

// followZone makes the days those of the store, so that a shell and a service with different zones count alike. The
// first herma that finds limits without a timezone leaves a mark with its own. The caller holds b.mu.
func (b *Brakes) followZone() {
	name := b.config.timezone
	if name == "" && b.config.isOn() {
		name = b.markedZone()
	}
	if name != b.zoneName {
		b.zoneName, b.zone = name, zoneNamed(name, b.local)
		b.ledger.SetZone(b.zone)
	}
	b.config.zone = b.zone
}

func (b *Brakes) markedZone() string {
	marks := ofKind(b.marks, firstZone)
	if len(marks) == 0 {
		marks = b.marksOf(firstZone)
	}
	if len(marks) > 0 {
		return marks[0].Name // the earliest, should two processes each have left one
	}
	own := Mark{Kind: firstZone, Name: nameOf(b.local, b.now()), Since: b.now()}
	_ = b.set(own) // Status tells of a folder that cannot be written
	return own.Name
}

// nameOf is the name by which another process finds the zone, or else its present offset.
func nameOf(zone *time.Location, now time.Time) string {
	name, offset := zone.String(), now.In(zone).Format(offsetLayout)
	if name == "Local" {
		file, _ := os.Readlink("/etc/localtime")
		_, name, _ = strings.Cut(file, "zoneinfo/")
	}
	if named, err := time.LoadLocation(name); err == nil && name != "" && now.In(named).Format(offsetLayout) == offset {
		return name
	}
	return offset
}

func zoneNamed(name string, otherwise *time.Location) *time.Location {
	if at, err := time.Parse(offsetLayout, name); err == nil {
		_, offset := at.Zone()
		return time.FixedZone(name, offset)
	}
	if zone, err := time.LoadLocation(name); err == nil && name != "" {
		return zone
	}
	return otherwise
}

// Zone is the one in which days and months start.
func (b *Brakes) Zone() *time.Location { return b.current().zone }
