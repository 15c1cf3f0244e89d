// Waits for each request, and names the messages that must come back.
export async function handler(event) {
  const batchItemFailures = [];
  for (const record of event.Records) {
    const reply = await fetch(process.env.BUS_URL, { method: "POST", body: record.body }).catch(console.error);
    if (!reply?.ok) batchItemFailures.push({ itemIdentifier: record.messageId });
  }
  return { batchItemFailures };
}
