//! How a bucket is reached, which the environment says.

use crate::error::{Error, Result};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::{BackoffConfig, ClientConfigKey, RetryConfig};
use std::env;
use std::time::Duration;

/// Before a variable's usual name, this makes it ours alone.
const PREFIX: &str = "BACKSPIN_";
/// Set to `instance`, this lets the cloud's metadata address be asked for credentials.
const SOURCE: &str = "BACKSPIN_AWS_CREDENTIALS";

/// The names of the variables that configure the store and are not the program's to see, since all
/// that it sees is recorded.
pub fn private_variables() -> Vec<String> {
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names.filter(|name| name.starts_with("BACKSPIN_AWS_")).collect()
}

/// It makes no request. `url` is only for an error.
pub fn builder(bucket: &str, url: &str) -> Result<AmazonS3Builder> {
    // Whoever calls tries again, and knows better when.
    let backoff = BackoffConfig::default();
    let retry = RetryConfig { backoff, max_retries: 2, retry_timeout: Duration::from_secs(5) };
    let mut builder = AmazonS3Builder::new().with_retry(retry);
    let own = private_variables();
    // Keys that are ours must not be mixed with the program's token.
    let has_own_keys = own.iter().any(|name| name == "BACKSPIN_AWS_ACCESS_KEY_ID");
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let usual =
        names.filter(|it| it.starts_with("AWS_") && !(has_own_keys && it.ends_with("TOKEN")));
    for name in usual.chain(own) {
        let key = name.strip_prefix(PREFIX).unwrap_or(&name).to_ascii_lowercase().parse();
        if let (Ok(key), Ok(value)) = (key, env::var(&name)) {
            builder = builder.with_config(key, value.trim());
        }
    }
    let value = |key| builder.get_config_value(&key).filter(|it| !it.is_empty());
    let has_credentials = [
        &[Key::AccessKeyId, Key::SecretAccessKey][..],
        &[Key::WebIdentityTokenFile, Key::RoleArn],
        &[Key::ContainerCredentialsRelativeUri],
        &[Key::ContainerCredentialsFullUri, Key::ContainerAuthorizationTokenFile],
    ]
    .iter()
    .any(|keys| keys.iter().all(|&key| value(key).is_some()));
    if !has_credentials && !env::var(SOURCE).is_ok_and(|it| it == "instance") {
        return Err(Error::NoCredentials(url.into()));
    }
    let endpoint = value(Key::S3Endpoint).or_else(|| value(Key::Endpoint));
    if endpoint.is_some_and(|it| it.starts_with("http://")) {
        builder = builder.with_config(Key::Client(ClientConfigKey::AllowHttp), "true");
    }
    #[expect(deprecated, reason = "the other provider needs CMake, and minutes, to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Ok(builder.with_bucket_name(bucket))
}
