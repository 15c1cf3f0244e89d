//! The host names of AWS's own APIs, which an SDK uses when it ignores `AWS_ENDPOINT_URL`.
//!
//! An API's name is the service and then the region, as in `sqs.eu-west-1.amazonaws.com`. A name with
//! more in it belongs to a resource of the user's, such as a database or an API Gateway stage.

const DOMAINS: [&str; 3] = [".amazonaws.com", ".amazonaws.com.cn", ".api.aws"];
/// Words that come before some services' names, as in `streams.dynamodb`.
const QUALIFIERS: [&str; 6] = ["api", "data", "runtime", "streams", "ingest", "query"];

/// What a host name says of a request.
#[derive(Debug, PartialEq)]
pub(crate) struct ApiHost<'a> {
    /// Like `sns`.
    pub service: &'a str,
    /// S3 takes the bucket here or in the path.
    pub bucket: Option<&'a str>,
}

/// Like `us-east-1` or `us-gov-west-1`.
fn is_region(label: &str) -> bool {
    let parts: Vec<&str> = label.split('-').collect();
    parts.len() >= 3
        && parts[0].len() == 2
        && parts[0] != "s3"
        && parts[parts.len() - 1].parse::<u8>().is_ok()
}

impl<'a> ApiHost<'a> {
    /// None unless `host`, which is in lower case and has no port, is one of AWS's APIs.
    pub fn parse(host: &'a str) -> Option<Self> {
        let name = DOMAINS.iter().find_map(|domain| host.strip_suffix(domain))?;
        let mut labels: Vec<&str> = name.split('.').collect();
        while labels.last().is_some_and(|it| is_region(it) || ["dualstack", "vpce"].contains(it)) {
            labels.pop();
        }
        let service = match labels[..] {
            [ref bucket @ .., last] if last == "s3" || last.starts_with("s3-") => {
                let length = bucket.iter().map(|label| label.len() + 1).sum::<usize>();
                let bucket = length.checked_sub(1).map(|end| &name[..end]);
                return Some(Self { service: "s3", bucket });
            }
            ["queue"] | [_, "queue"] => "sqs",
            [_, "ddb"] => "dynamodb",
            [_, "data-kinesis" | "control-kinesis"] => "kinesis",
            [_, "endpoint", "events"] => "events",
            [service] => service,
            [first, service] if QUALIFIERS.contains(&first) && service != "execute-api" => service,
            [first, service] if first.starts_with("vpce-") && service != "execute-api" => service,
            _ => return None,
        };
        Some(Self { service: service.trim_end_matches("-fips"), bucket: None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_api_is_told_from_a_resource_of_the_users() {
        for (host, service, bucket) in [
            ("sqs.eu-west-1.amazonaws.com", "sqs", None),
            ("eu-west-1.queue.amazonaws.com", "sqs", None),
            ("sts.amazonaws.com", "sts", None),
            ("sns-fips.us-gov-west-1.amazonaws.com", "sns", None),
            ("lambda.us-east-2.api.aws", "lambda", None),
            ("events.cn-north-1.amazonaws.com.cn", "events", None),
            ("streams.dynamodb.us-east-1.amazonaws.com", "dynamodb", None),
            ("123456789012.ddb.us-east-1.amazonaws.com", "dynamodb", None),
            ("123456789012.data-kinesis.us-east-1.amazonaws.com", "kinesis", None),
            ("vpce-0a1-b2.sqs.us-east-1.vpce.amazonaws.com", "sqs", None),
            ("rds.us-east-1.amazonaws.com", "rds", None),
            ("s3.amazonaws.com", "s3", None),
            ("logs.s3-eu-west-1.amazonaws.com", "s3", Some("logs")),
            ("my.s3.files.s3.dualstack.us-east-1.amazonaws.com", "s3", Some("my.s3.files")),
        ] {
            assert_eq!(ApiHost::parse(host), Some(ApiHost { service, bucket }), "{host}");
        }
        for host in [
            "a1b2c3.execute-api.us-east-1.amazonaws.com",
            "orders.c9akci.us-east-1.rds.amazonaws.com",
            "cache.ab12cd.0001.use1.cache.amazonaws.com",
            "search-logs-abc.us-east-1.es.amazonaws.com",
            "shop-123.us-east-1.elb.amazonaws.com",
            "ec2-1-2-3-4.compute-1.amazonaws.com",
            "abc.appsync-api.us-east-1.amazonaws.com",
            "abc.lambda-url.us-east-1.on.aws",
            "sqs.amazonaws.com.shop.test",
        ] {
            assert_eq!(ApiHost::parse(host), None, "{host}");
        }
    }
}
