use std::path::PathBuf;
use std::{env, fs};

const CONTRACT: &str = "publisher/v3/publisher.proto";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed={CONTRACT}");
    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_source_info(true).open_file(CONTRACT)?;
    let descriptors = PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin");
    fs::write(descriptors, compiler.encode_file_descriptor_set())?;
    tonic_prost_build::configure().compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
