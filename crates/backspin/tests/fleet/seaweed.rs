//! SeaweedFS as S3, on the hub of a site.

use std::path::Path;

use crate::site::Site;
use crate::support::job::Job;
use crate::support::sandbox::{Sandbox, input};

/// Where `scripts/setup` puts it.
const WEED: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/../seaweedfs/bin/weed");
const ENDPOINT: &str = "http://10.9.0.1:8333";

/// A site whose store is a bucket, once that has been started.
pub fn site(sandbox: &Sandbox) -> Site<'_> {
    let variables = [
        format!("BACKSPIN_AWS_ENDPOINT_URL={ENDPOINT}"),
        "BACKSPIN_AWS_ACCESS_KEY_ID=test-key".into(),
        "BACKSPIN_AWS_SECRET_ACCESS_KEY=test-secret".into(),
    ];
    Site { url: "s3://bugs/fleet".into(), variables: variables.into(), ..Site::new(sandbox) }
}

/// Starts it on the data that it had before, and waits until it takes objects.
pub fn start(site: &Site) -> Job {
    assert!(Path::new(WEED).exists(), "there is no SeaweedFS; scripts/setup installs it");
    let job = site.network.hub.start(&["sh", &input("fleet/seaweed.sh"), WEED, "10.9.0.1"]);
    job.wait_until("it served", || {
        request(site, "-X PUT", "");
        request(site, "-X PUT -d data", "/probe").map(drop)
    });
    job
}

/// What the bucket answers to curl with these flags, if that succeeds.
pub fn request(site: &Site, flags: &str, path: &str) -> Option<String> {
    let signing = "--aws-sigv4 aws:amz:us-east-1:s3 --user test-key:test-secret";
    let curl = format!(
        "curl -fsS -m 5 {signing} -H x-amz-content-sha256:UNSIGNED-PAYLOAD {flags} '{ENDPOINT}/bugs{path}'"
    );
    let outcome = site.network.hub.start(&["sh", "-c", &curl]).finish();
    (outcome.status == 0).then(|| outcome.out())
}

/// How many objects there are in one of the fleet's folders.
pub fn count(site: &Site, folder: &str) -> usize {
    let listing = request(site, "", &format!("?prefix=fleet%2F{folder}%2F"));
    listing.map_or(0, |it| it.matches("<Key>").count())
}
