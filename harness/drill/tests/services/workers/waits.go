// A Lambda runtime that does the work which its argument names, and then publishes its event.
// A check that fails ends it, and the event is lost.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

const step = 100 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func check(holds bool, what ...any) {
	if !holds {
		log.Fatal(what...)
	}
}

func takesAStep(name string, wait func()) {
	began := time.Now()
	wait()
	for _, taken := range []time.Duration{time.Since(began), time.Now().Round(0).Sub(began.Round(0))} {
		check(taken >= step && taken < step+10*time.Second, name, " took ", taken)
	}
}

func waits() {
	check(time.Now().UTC().Format("2006-01-02") == "2026-01-05", "it is ", time.Now())
	takesAStep("a sleep", func() { time.Sleep(step) })
	takesAStep("a context", func() {
		limited, cancel := context.WithTimeout(context.Background(), step)
		defer cancel()
		<-limited.Done()
	})
	takesAStep("a ticker", func() {
		ticker := time.NewTicker(step / 100)
		defer ticker.Stop()
		for count := 0; count < 100; count++ {
			<-ticker.C
		}
	})
	takesAStep("a read", func() {
		reader, writer, _ := os.Pipe()
		defer writer.Close()
		reader.SetDeadline(time.Now().Add(step))
		reader.Read(make([]byte, 1))
	})
	takesAStep("a dynamic child", func() { must(exec.Command("sleep", "100").Output()) })
	takesAStep("a copy with no variables", func() {
		child := exec.Command(must(os.Executable()), "child")
		child.Env = []string{}
		must(child.Output())
	})
	takesAStep("a signal", func() {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals)
		defer signal.Reset()
		time.AfterFunc(step, func() { syscall.Kill(os.Getpid(), syscall.SIGTERM) })
		for <-signals != syscall.SIGTERM {
		}
	})
	check(filepath.Base(os.Args[0]) == filepath.Base(must(os.Executable())), "it is ", os.Args[0])
}

// Keeps the collector and the scheduler busy for a while, within a time-out that a jump would end.
func computes() {
	done := make(chan bool)
	for worker := 0; worker < 8; worker++ {
		go func() {
			kept := map[int][]byte{}
			for count := 0; count < 50000; count++ {
				kept[count%1000] = []byte(fmt.Sprint(count, time.Now()))
				if count%10000 == 0 {
					os.Stat(".")
					runtime.GC()
				}
			}
			done <- true
		}()
	}
	limit := time.After(step)
	for worker := 0; worker < 8; worker++ {
		select {
		case <-done:
		case <-limit:
			log.Fatal("time jumped")
		}
	}
}

func asks() {
	server := must(net.DialTimeout("tcp", os.Getenv("SERVER"), step))
	defer server.Close()
	server.SetDeadline(time.Now().Add(step))
	must(server.Write([]byte("?")))
	must(server.Read(make([]byte, 1)))
}

func files() {
	os.WriteFile("spooled", []byte("!"), 0o600)
	time.Sleep(step)
	age := time.Since(must(os.Stat("spooled")).ModTime())
	check(age >= step && age < step+10*time.Second, "the file's age is ", age)
}

func main() {
	if os.Args[1] == "child" {
		time.Sleep(step)
		return
	}
	work := map[string]func(){"waits": waits, "computes": computes, "asks": asks, "files": files}[os.Args[1]]
	api := "http://" + os.Getenv("AWS_LAMBDA_RUNTIME_API") + "/2018-06-01/runtime/invocation/"
	post := func(url string, body io.Reader) { must(http.Post(url, "application/json", body)).Body.Close() }
	for {
		next := must(http.Get(api + "next"))
		work()
		post(os.Getenv("BUS"), next.Body)
		post(api+next.Header.Get("Lambda-Runtime-Aws-Request-Id")+"/response", nil)
	}
}
