fn main() {
    // The compiler tracks the migrations that it has embedded, but would not notice a new one.
    println!("cargo::rerun-if-changed=../migrations");
}
