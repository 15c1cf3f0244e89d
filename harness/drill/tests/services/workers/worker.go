// Leaves a message that fails to its visibility timeout. This SDK has to be told its endpoint.
package main

import (
	"log"
	"net/http"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/aws/session"
	"github.com/aws/aws-sdk-go/service/sqs"
)

func main() {
	client := sqs.New(session.Must(session.NewSession(aws.NewConfig().WithEndpoint(os.Getenv("AWS_ENDPOINT_URL")))))
	queue := aws.String(os.Getenv("QUEUE"))
	for {
		polled, err := client.ReceiveMessage(&sqs.ReceiveMessageInput{QueueUrl: queue, WaitTimeSeconds: aws.Int64(20)})
		if err != nil {
			log.Fatal(err)
		}
		for _, message := range polled.Messages {
			reply, err := http.Post(os.Getenv("BUS"), "application/json", strings.NewReader(*message.Body))
			if err != nil {
				continue
			}
			reply.Body.Close()
			if reply.StatusCode < 300 {
				client.DeleteMessage(&sqs.DeleteMessageInput{QueueUrl: queue, ReceiptHandle: message.ReceiptHandle})
			}
		}
	}
}
