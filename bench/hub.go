package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"
)

const hubFile = `
listen: {http: "127.0.0.1:0"}
access:
  bench: {key: bench-key, rights: [manage]}
topics:
  posts: {partitions: 4}
  readings: {partitions: 4}
  rolling: {retention: 3s}
pipelines:
  hot:
    from: readings
    steps:
      - filter: value > 89
    to: hot
`

// hub measures the HTTP door. The load comes from this process, on the same cores.
func hub(b *bench) error {
	for _, part := range []func(*bench, *server) error{idleMemory, postRate, latencyInTens, latencySingly, diskLevel} {
		s, err := b.startHub()
		if err != nil {
			return err
		}
		err = part(b, s)
		s.stop()
		if err != nil {
			return err
		}
	}
	return nil
}

// server is a child process that listens.
type server struct {
	*exec.Cmd
	address, token string
}

func start(cmd *exec.Cmd) (*server, error) {
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	var said bytes.Buffer
	for lines := bufio.NewScanner(io.TeeReader(stderr, &said)); lines.Scan(); {
		if match := regexp.MustCompile(`http://(\S+)`).FindStringSubmatch(lines.Text()); match != nil {
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			return &server{Cmd: cmd, address: match[1]}, nil
		}
	}
	return nil, errors.Join(cmd.Wait(), fmt.Errorf("%s did not listen:\n%s", cmd, &said))
}

func (s *server) stop() { _, _ = s.Process.Kill(), s.Wait() }

func (b *bench) startHub() (*server, error) {
	file, data, err := b.job(hubFile)
	if err != nil {
		return nil, err
	}
	token, err := output(exec.Command(b.weir, "token", file, "bench"))
	if err != nil {
		return nil, err
	}
	s, err := start(exec.Command(b.weir, "run", file, "--data", data))
	if err == nil {
		s.token = token
	}
	return s, err
}

const emptyHandler = `package main

import (
	"log"
	"net"
	"net/http"
)

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	log.Print("http://", listener.Addr())
	created := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusCreated) }
log.Fatal(http.Serve(listener, http.HandlerFunc(created)))
}
`

func (b *bench) startEmptyHandler() (*server, error) {
	source, program := b.path("empty.go"), b.path("empty")
	if err := os.WriteFile(source, []byte(emptyHandler), 0o644); err != nil {
		return nil, err
	}
	if _, err := output(exec.Command("go", "build", "-o", program, source)); err != nil {
		return nil, err
	}
	return start(exec.Command(program))
}

// poster is one connection. It writes HTTP itself, to leave the cores to the server.
type poster struct {
	net.Conn
	answers *bufio.Reader
	head    string
	request []byte
}

func (s *server) poster(path string) (*poster, error) {
	conn, err := net.Dial("tcp", s.address)
	head := fmt.Sprintf("POST %s HTTP/1.1\r\nHost: %s\r\nAuthorization: %s\r\nContent-Length: ", path, s.address, s.token)
	return &poster{Conn: conn, answers: bufio.NewReader(conn), head: head}, err
}

func (p *poster) post(body []byte) error {
	p.request = append(fmt.Appendf(p.request[:0], "%s%d\r\n\r\n", p.head, len(body)), body...)
	if _, err := p.Write(p.request); err != nil {
		return err
	}
	response, err := http.ReadResponse(p.answers, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusCreated {
		text, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s", response.Status, strings.TrimSpace(string(text)))
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// posting runs use on each of so many connections at once.
func (s *server) posting(path string, connections int, use func(*poster) error) (err error) {
	results := make(chan error)
	for range connections {
		go func() {
			p, err := s.poster(path)
			if err == nil {
				err = errors.Join(use(p), p.Close())
			}
			results <- err
		}()
	}
	for range connections {
		if result := <-results; err == nil {
			err = result
		}
	}
	return err
}

func (s *server) get(path string) (io.ReadCloser, error) {
	request, err := http.NewRequest(http.MethodGet, "http://"+s.address+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", s.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("GET %s: %s", path, response.Status), response.Body.Close())
	}
	return response.Body, nil
}

// metric reads the sample whose name and labels are these.
func (s *server) metric(sample string) (value float64, err error) {
	body, err := s.get("/metrics")
	if err != nil {
		return 0, err
	}
	defer body.Close()
	text, err := io.ReadAll(body)
	if err == nil {
		_, after, _ := strings.Cut(string(text), "\n"+sample+" ")
		_, err = fmt.Sscan(after, &value)
	}
	return value, err
}

func idleMemory(_ *bench, s *server) error {
	time.Sleep(5 * time.Second)
	resident, err := s.metric("process_resident_memory_bytes")
	if err != nil {
		return err
	}
	table("An idle hub with one pipeline", "memory", "with the program and mapped files")
	fmt.Printf("| %.0f MB | %.0f MB |\n", anonMB(s.Process.Pid), resident/(1<<20))
	return nil
}
