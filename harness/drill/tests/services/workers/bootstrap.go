// A Lambda function that speaks the Runtime API itself, and posts each message to API. With CARELESS set, it ignores the status.
package main

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
)

func post(url, body string) bool {
	reply, err := http.Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		return false
	}
	reply.Body.Close()
	return reply.StatusCode < 300 || os.Getenv("CARELESS") != ""
}

func main() {
	runtime := "http://" + os.Getenv("AWS_LAMBDA_RUNTIME_API") + "/2018-06-01/runtime/invocation/"
	for {
		next, err := http.Get(runtime + "next")
		if err != nil {
			panic(err)
		}
		var event struct{ Records []struct{ Body string } }
		if err := json.NewDecoder(next.Body).Decode(&event); err != nil {
			panic(err)
		}
		next.Body.Close()
		ending, answer := "/response", "null"
		for _, record := range event.Records {
			if !post(os.Getenv("API"), record.Body) {
				ending, answer = "/error", `{"errorMessage": "refused"}`
				break
			}
		}
		post(runtime+next.Header.Get("Lambda-Runtime-Aws-Request-Id")+ending, answer)
	}
}
