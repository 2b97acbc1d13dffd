package notify

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nicholas-fedor/shoutrrr/pkg/router"
	"github.com/nicholas-fedor/shoutrrr/pkg/types"

	"herma/internal/base/fsutil"
	"herma/internal/base/jobs"
	"herma/internal/base/jsonobj"
	"herma/internal/base/statefile"
	"herma/internal/base/words"
	"herma/internal/hermes"
	"herma/internal/hermes/install"
	"herma/internal/record/eventlog"
	"herma/internal/settings"
)

const (
	networkTimeout = 20 * time.Second
	// programTimeout leaves Hermes time to start on a small, busy machine.
	programTimeout = 90 * time.Second
)

// A route is one place that alerts go to.
type route struct {
	// id stays the same as long as its line in the settings does. name says which line that is, without the address.
	id, name string
	// address is what its errors must not quote.
	address string
	// err says that it cannot work as it is written.
	err       error
	viaHermes bool
	send      func(context.Context, Alert) error
}

// A misspeltError is a route's own fault, unlike a variable that is not set here or a Hermes that is not found.
type misspeltError string

func (e misspeltError) Error() string { return string(e) }

// Misspelt says what is wrong with each route, command or heartbeat that cannot work anywhere as it is written.
func Misspelt(config settings.Notify, getenv func(string) string) (mistakes []string) {
	n := &Notifier{Getenv: getenv}
	routes := n.routes(config)
	if config.Heartbeat != "" {
		routes = append(routes, n.heartbeatRoute(config.Heartbeat))
	}
	for _, r := range routes {
		if errors.As(r.err, new(misspeltError)) {
			mistakes = append(mistakes, r.name+": "+r.err.Error())
		}
	}
	return mistakes
}

func (n *Notifier) routes(config settings.Notify) (routes []route) {
	for i, written := range config.To {
		r := n.routeTo(written)
		r.id = eventlog.Sum([]byte(written)).Short()
		r.name = fmt.Sprintf("%s (route %d)", cmp.Or(r.name, "unknown"), i+1)
		if !slices.ContainsFunc(routes, func(known route) bool { return known.id == r.id }) {
			routes = append(routes, r)
		}
	}
	if len(config.Command) > 0 {
		r := n.commandRoute(config.Command)
		r.id, r.name = eventlog.Sum([]byte(strings.Join(config.Command, " "))).Short(), "command"
		routes = append(routes, r)
	}
	return routes
}

func (n *Notifier) routeTo(written string) (r route) {
	if r.address, r.err = settings.Expand(written, n.Getenv); r.err != nil {
		return r
	}
	scheme, target, _ := strings.Cut(r.address, ":")
	service, _, _ := strings.Cut(strings.ToLower(scheme), "+")
	_, parseErr := url.Parse(r.address)
	_, serviceErr := new(router.ServiceRouter).NewService(service)
	switch {
	case service == "hermes" && strings.Trim(target, " /") != "":
		program, err := n.findHermes()
		r.viaHermes, r.err = true, err
		r.send = func(ctx context.Context, a Alert) error {
			return n.sendThroughHermes(ctx, program, strings.TrimLeft(target, " /"), a)
		}
	case parseErr != nil || !strings.HasPrefix(target, "//"):
		return route{err: misspeltError("it is neither hermes:TARGET nor an address such as ntfy://HOST/TOPIC")}
	case service == "http" || service == "https":
		r.send = func(ctx context.Context, a Alert) error { return request(ctx, http.MethodPost, r.address, a.json()) }
	case serviceErr != nil || service == "logger": // which would drop each alert, and report success
		return route{err: misspeltError("its scheme names no service that herma can send to")}
	default:
		r.send = func(ctx context.Context, a Alert) error { return sendThroughShoutrrr(ctx, r.address, a.text()) }
	}
	r.name = service
	return r
}

// deliver sends one alert. Its error quotes no part of the address.
func (r route) deliver(ctx context.Context, a Alert) error {
	if r.err != nil {
		return r.err
	}
	return withoutAddress(jobs.Each(context.Background(), 1, 1, func(int) error { return r.send(ctx, a) })[0], r.address)
}

// withoutAddress takes each word of an address out of an error, since a service may keep its token in any of them.
func withoutAddress(err error, address string) error {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	text := err.Error()
	_, rest, _ := strings.Cut(address, "://")
	decoded, _ := url.PathUnescape(rest)
	parts := strings.FieldsFunc(rest+"/"+decoded, func(r rune) bool { return strings.ContainsRune(":/@?&=,#", r) })
	slices.SortFunc(parts, func(a, b string) int { return len(b) - len(a) })
	for _, part := range parts {
		if len(part) >= 4 && !slices.Contains([]string{"http", "https", "scheme"}, part) {
			text = strings.NewReplacer(part, "…", strings.ToLower(part), "…", url.QueryEscape(part), "…").Replace(text)
		}
	}
	return errors.New(words.Clip(text, 300))
}

func (a Alert) json() []byte {
	a.Text = a.text()
	data, _ := statefile.Encode(a) // it holds nothing that cannot be encoded
	return data
}

// request follows no redirect for a POST, since that would arrive as a GET without the alert.
func request(ctx context.Context, method, address string, body []byte) error {
	client := http.Client{Timeout: networkTimeout}
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	if method == http.MethodPost {
		req.Header.Set("Content-Type", "application/json")
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	response, err := client.Do(req)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}

// sendThroughShoutrrr sets its own deadline, because some services connect without one.
func sendThroughShoutrrr(ctx context.Context, address, text string) error {
	ctx, cancel := context.WithTimeout(ctx, networkTimeout)
	defer cancel()
	sent := make(chan error, 1)
	go func() {
		sent <- jobs.Each(context.Background(), 1, 1, func(int) error {
			service, err := new(router.ServiceRouter).Locate(address)
			if err != nil {
				return err
			}
			return service.Send(text, &types.Params{})
		})[0]
	}()
	select {
	case err := <-sent:
		return err
	case <-ctx.Done():
		return errors.New("the service did not answer in time")
	}
}

func (n *Notifier) commandRoute(command []string) (r route) {
	if rest, isInHome := strings.CutPrefix(command[0], "~/"); isInHome {
		command = append([]string{filepath.Join(hermes.UserHome(n.Getenv), rest)}, command[1:]...)
	}
	if _, err := exec.LookPath(command[0]); err != nil {
		r.err = misspeltError("its program cannot be found or run; write one with arguments as a list: [PROGRAM, ARGUMENT]")
	}
	r.address = "://" + strings.Join(command[1:], "/")
	r.send = func(ctx context.Context, a Alert) error {
		_, err := runProgram(ctx, command, nil, a.json())
		return err
	}
	return r
}

func (n *Notifier) findHermes() (program string, err error) {
	// Hermes would make an empty home in the place of the lost one.
	if !fsutil.Exists(n.Home.ConfigPath()) && !fsutil.Exists(filepath.Join(n.Home.Dir, ".env")) {
		return "", errors.New("the Hermes home, through which it sends, is gone")
	}
	installed, err := install.FindForService(n.Home, n.Getenv)
	return installed.Program, err
}

func (n *Notifier) sendThroughHermes(ctx context.Context, program, target string, a Alert) error {
	command := []string{program, "send", "--json", "--to=" + target}
	out, err := runProgram(ctx, command, []string{"HERMES_HOME=" + n.Home.Dir, "PYTHONUTF8=1"}, []byte(a.textForHermes()))
	answer := jsonobj.Parse(out[max(0, bytes.Index(out, []byte("{\n"))):])
	switch {
	case answer.Is("success", "true") && !answer.Is("skipped", "true"):
		return nil
	case answer.String("error") != "":
		return errors.New("hermes send: " + answer.String("error"))
	}
	return cmp.Or(err, errors.New("hermes send did not say that it has sent it"))
}

func runProgram(ctx context.Context, command, env []string, input []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, programTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env, cmd.Stdin, cmd.WaitDelay = append(os.Environ(), env...), bytes.NewReader(input), time.Second
	out, err := cmd.Output()
	failure, hasFailed := errors.AsType[*exec.ExitError](err)
	switch {
	case hasFailed && ctx.Err() != nil:
		return out, errors.New("the program did not end in time")
	case hasFailed:
		return out, fmt.Errorf("%w: %s", err, bytes.TrimSpace(failure.Stderr))
	case errors.Is(err, exec.ErrWaitDelay): // it has succeeded, and left a child behind
		return out, nil
	}
	return out, err
}
