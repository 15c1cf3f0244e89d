"""Calls each of SQS's actions through boto3. Arguments: the endpoint, and the protocol expected."""

import sys
import time

import boto3
from botocore.exceptions import ClientError

sqs = boto3.client("sqs", endpoint_url=sys.argv[1])
assert sqs.meta.service_model.protocol == sys.argv[2], sqs.meta.service_model.protocol
called: set[str] = set()
sqs.meta.events.register("after-call.sqs", lambda model, **_: called.add(model.name))


def refusal(action: str, **arguments: object) -> str:
    try:
        getattr(sqs, action)(**arguments)
    except ClientError as error:
        return str(error.response["Error"]["Code"])
    raise AssertionError(f"{action} was not refused")


def attribute(url: str, name: str) -> str:
    return str(sqs.get_queue_attributes(QueueUrl=url, AttributeNames=[name])["Attributes"][name])


dlq = sqs.create_queue(QueueName="dlq", tags={"team": "a&b"})["QueueUrl"]
queue = sqs.create_queue(QueueName="q", Attributes={"VisibilityTimeout": "60"})["QueueUrl"]
assert queue == f"{sys.argv[1]}/000000000000/q" == sqs.get_queue_url(QueueName="q")["QueueUrl"]
assert sqs.list_queues()["QueueUrls"] == [dlq, queue]
arn = attribute(dlq, "QueueArn")
policy = f'{{"deadLetterTargetArn": "{arn}", "maxReceiveCount": "1"}}'
sqs.set_queue_attributes(QueueUrl=queue, Attributes={"RedrivePolicy": policy})
assert sqs.list_dead_letter_source_queues(QueueUrl=dlq)["queueUrls"] == [queue]

body = '<a b="é">&\r\n☃</a>'
attributes = {
    "text": {"DataType": "String", "StringValue": "<&>"},
    "bytes": {"DataType": "Binary", "BinaryValue": b"\x00\xff"},
}
sqs.send_message(QueueUrl=queue, MessageBody=body, MessageAttributes=attributes)
entries = [{"Id": "good", "MessageBody": "b"}, {"Id": "bad", "MessageBody": "c", "DelaySeconds": 901}]
sent = sqs.send_message_batch(QueueUrl=queue, Entries=entries)
assert (sent["Successful"][0]["Id"], sent["Failed"][0]["SenderFault"]) == ("good", True)

first, second = sqs.receive_message(
    QueueUrl=queue, MaxNumberOfMessages=10, AttributeNames=["All"], MessageAttributeNames=["All"]
)["Messages"]
assert (first["Body"], first["MessageAttributes"]) == (body, attributes)
assert first["Attributes"]["ApproximateReceiveCount"] == "1"
sqs.change_message_visibility(QueueUrl=queue, ReceiptHandle=first["ReceiptHandle"], VisibilityTimeout=0)
release = {"Id": "0", "ReceiptHandle": second["ReceiptHandle"], "VisibilityTimeout": 0}
assert sqs.change_message_visibility_batch(QueueUrl=queue, Entries=[release])["Successful"] == [{"Id": "0"}]
assert "Messages" not in sqs.receive_message(QueueUrl=queue, WaitTimeSeconds=1)
assert attribute(dlq, "ApproximateNumberOfMessages") == "2"

task = sqs.start_message_move_task(SourceArn=arn, MaxNumberOfMessagesPerSecond=1)["TaskHandle"]
assert sqs.list_message_move_tasks(SourceArn=arn)["Results"][0]["ApproximateNumberOfMessagesToMove"] == 2
sqs.cancel_message_move_task(TaskHandle=task)
assert refusal("start_message_move_task", SourceArn=arn) == "InvalidParameterValue"
# A cancelled task goes on for some seconds, which is long enough to move both.
while sqs.list_message_move_tasks(SourceArn=arn)["Results"][0]["Status"] == "CANCELLING":
    time.sleep(0.1)
first, second = sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10)["Messages"]
sqs.delete_message(QueueUrl=queue, ReceiptHandle=first["ReceiptHandle"])
sqs.delete_message_batch(QueueUrl=queue, Entries=[{"Id": "0", "ReceiptHandle": second["ReceiptHandle"]}])
assert attribute(queue, "ApproximateNumberOfMessagesNotVisible") == "0"

sqs.tag_queue(QueueUrl=dlq, Tags={"old": "1"})
sqs.untag_queue(QueueUrl=dlq, TagKeys=["old"])
assert sqs.list_queue_tags(QueueUrl=dlq)["Tags"] == {"team": "a&b"}
sqs.add_permission(QueueUrl=dlq, Label="l", AWSAccountIds=["111122223333"], Actions=["SendMessage"])
assert "111122223333" in attribute(dlq, "Policy")
sqs.remove_permission(QueueUrl=dlq, Label="l")
sqs.purge_queue(QueueUrl=dlq)
assert refusal("purge_queue", QueueUrl=dlq) == "AWS.SimpleQueueService.PurgeQueueInProgress"
sqs.delete_queue(QueueUrl=queue)
assert refusal("receive_message", QueueUrl=queue) == "AWS.SimpleQueueService.NonExistentQueue"
print(f"{len(called)} actions worked")
