package web

import (
	"net/http"
	"time"
	_ "time/tzdata" // Windows and small containers have no zone files

	"herma/internal/base/lists"
	"herma/internal/view/report"
	"herma/internal/view/viewer"
)

// overviewRows bounds each list of the overview. Its counts are of everything.
const overviewRows = 200

type overview struct {
	Recorded int              `json:"recorded"`
	Status   report.Status    `json:"status"`
	Latest   []report.Session `json:"latest"`
	Zone     string           `json:"zone"`
	Days     []string         `json:"days"` // with the idle ones, which Daily leaves out
	Daily    report.Stats     `json:"daily"`
	Hosts    []report.Host    `json:"hosts"` // over the time of Status
	// Verified says of the sessions behind Status.Files whether their logs verify. One that is still being read is missing.
	Verified map[string]bool `json:"verified"`
	// Unsent counts, by host, the sessions that it could not push.
	Unsent map[string]int `json:"unsent"`
}

func (s *server) overview(r *http.Request) (any, error) {
	days, err := viewer.Number(r, "days", 7, 1, 366)
	if err != nil {
		return nil, err
	}
	zone, err := time.LoadLocation(r.URL.Query().Get("tz"))
	if err != nil {
		zone = time.UTC // a browser may know newer zones; the answer names the one used
	}
	all := s.list()
	now := s.Now()
	o := overview{
		Recorded: len(all),
		Status:   report.StatusOf(all, now.Add(-24*time.Hour)),
		Latest:   viewer.First(all, 5),
		Zone:     zone.String(),
	}
	o.Status.Active, o.Status.Files = viewer.First(o.Status.Active, overviewRows), viewer.First(o.Status.Files, overviewRows)
	o.Hosts = report.HostsOf(all, o.Status.Since)
	o.Verified = s.verified(
		lists.WithoutRepeats(lists.Map(o.Status.Files, func(f report.ChangedFile) string { return f.Session })),
	)
	hosts, _ := s.Store.Hosts() // health reports the error
	o.Unsent = map[string]int{}
	for name, host := range hosts {
		if host.Unsent > 0 {
			o.Unsent[name] = host.Unsent
		}
	}
	year, month, today := now.In(zone).Date()
	for day := today - days + 1; day <= today; day++ {
		o.Days = append(o.Days, time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly))
	}
	period := report.Filter{
		Since: time.Date(year, month, today-days+1, 0, 0, 0, 0, zone),
		Until: time.Date(year, month, today+1, 0, 0, 0, 0, zone),
	}
	o.Daily = report.StatsOf(all, period, "day", zone)
	return o, nil
}
