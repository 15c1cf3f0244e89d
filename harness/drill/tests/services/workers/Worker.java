import com.amazonaws.client.builder.AwsClientBuilder.EndpointConfiguration;
import com.amazonaws.services.sqs.AmazonSQSClientBuilder;
import com.amazonaws.services.sqs.model.ReceiveMessageRequest;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;

/** Leaves a message that fails to its visibility timeout. This SDK has to be told its endpoint. */
public class Worker {
  public static void main(String[] arguments) throws Exception {
    var endpoint = new EndpointConfiguration(System.getenv("AWS_ENDPOINT_URL"), "us-east-1");
    var sqs = AmazonSQSClientBuilder.standard().withEndpointConfiguration(endpoint).build();
    var queue = System.getenv("QUEUE");
    var poll = new ReceiveMessageRequest(queue).withMaxNumberOfMessages(10).withWaitTimeSeconds(20);
    var http = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    var bus = URI.create(System.getenv("BUS"));
    while (true) {
      for (var message : sqs.receiveMessage(poll).getMessages()) {
        var request = HttpRequest.newBuilder(bus).POST(HttpRequest.BodyPublishers.ofString(message.getBody()));
        if (http.send(request.build(), HttpResponse.BodyHandlers.discarding()).statusCode() < 300) {
          sqs.deleteMessage(queue, message.getReceiptHandle());
        }
      }
    }
  }
}
