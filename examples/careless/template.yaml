Transform: AWS::Serverless-2016-10-31
Description: A queue whose settings keep every order, and a handler that does not.

Resources:
  Orders:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 120
      RedrivePolicy: { deadLetterTargetArn: !GetAtt Parked.Arn, maxReceiveCount: 5 }

  Parked:
    Type: AWS::SQS::Queue
    Properties: { MessageRetentionPeriod: 1209600 }

  Shipper:
    Type: AWS::Serverless::Function
    Properties:
      Runtime: python3.12
      CodeUri: src
      Handler: ship.handle
      Timeout: 20
      Events:
        Orders: { Type: SQS, Properties: { Queue: !GetAtt Orders.Arn } }
