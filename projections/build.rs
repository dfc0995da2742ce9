fn main() {
    // The compiler tracks the migrations that it has embedded, but would not notice a new one.
    println!("cargo::rerun-if-changed=../migrations");
    // `cargo install --git` does not read .cargo/config.toml, and sqlx would then use the shell's DATABASE_URL.
    println!("cargo::rerun-if-env-changed=SQLX_OFFLINE");
    if std::env::var_os("SQLX_OFFLINE").is_none() {
        println!("cargo::rustc-env=SQLX_OFFLINE=true");
    }
}
