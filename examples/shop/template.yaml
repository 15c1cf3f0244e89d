AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: A shop with three event paths, of which two lose events

Globals:
  Function:
    Runtime: python3.13
    CodeUri: src
    Timeout: 20

Resources:
  Orders:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 180
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt UnshippedOrders.Arn
        maxReceiveCount: 5

  UnshippedOrders:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600

  Shipper:
    Type: AWS::Serverless::Function
    Properties:
      Handler: shop.ship
      Environment:
        Variables:
          CARRIER_URL: https://carrier.example.com/shipments
      Events:
        Order:
          Type: SQS
          Properties:
            Queue: !GetAtt Orders.Arn

  Uploads:
    Type: AWS::S3::Bucket

  Scanner:
    Type: AWS::Serverless::Function
    Properties:
      Handler: shop.scan
      Environment:
        Variables:
          SCANNER_URL: https://antivirus.example.com/files
      Events:
        Upload:
          Type: S3
          Properties:
            Bucket: !Ref Uploads
            Events: s3:ObjectCreated:*

  Changes:
    Type: AWS::DynamoDB::Table
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions: [{ AttributeName: id, AttributeType: S }]
      KeySchema: [{ AttributeName: id, KeyType: HASH }]
      StreamSpecification: { StreamViewType: NEW_IMAGE }

  UnpublishedChanges:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600

  Publisher:
    Type: AWS::Serverless::Function
    Properties:
      Handler: shop.publish
      Environment:
        Variables:
          FEED_URL: https://feed.example.com/changes
      Events:
        Change:
          Type: DynamoDB
          Properties:
            Stream: !GetAtt Changes.StreamArn
            StartingPosition: TRIM_HORIZON
            MaximumRetryAttempts: 3
            DestinationConfig:
              OnFailure:
                Type: SQS
                Destination: !GetAtt UnpublishedChanges.Arn
