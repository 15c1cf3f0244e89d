// Leaves a message that fails to its visibility timeout. It speaks SQS's JSON protocol by itself.
const { AWS_ENDPOINT_URL, BUS, QUEUE } = process.env;

async function sqs(action, input) {
  const headers = { "content-type": "application/x-amz-json-1.0", "x-amz-target": `AmazonSQS.${action}` };
  const body = JSON.stringify({ QueueUrl: QUEUE, ...input });
  return (await fetch(AWS_ENDPOINT_URL, { method: "POST", headers, body })).json();
}

for (;;) {
  const { Messages = [] } = await sqs("ReceiveMessage", { MaxNumberOfMessages: 10, WaitTimeSeconds: 20 });
  for (const { Body, ReceiptHandle } of Messages) {
    const reply = await fetch(BUS, { method: "POST", body: Body });
    await reply.arrayBuffer();
    if (reply.ok) await sqs("DeleteMessage", { ReceiptHandle });
  }
}
