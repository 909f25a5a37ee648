//! The one C function by which a cluster's Python processes call the engine, without DuckDB.

use super::guarded;

#[repr(C)]
pub struct Buffer {
    start: *const u8,
    length: usize,
}

/// Runs [`psi_engine::cluster::step`]; the first buffer is its JSON. `give` gets each buffer of the result,
/// or if this returns false the error's message.
///
/// # Safety
/// `buffers` points to `count` buffers, at least one and none null, which stay valid and unchanged until this returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn psi_cluster_step(
    buffers: *const Buffer,
    count: usize,
    give: extern "C" fn(*const u8, usize),
) -> bool {
    // SAFETY: as the function requires.
    let buffers: Vec<_> = unsafe {
        std::slice::from_raw_parts(buffers, count)
            .iter()
            .map(|each| std::slice::from_raw_parts(each.start, each.length))
            .collect()
    };
    match guarded(|| psi_engine::cluster::step(buffers[0], &buffers[1..])) {
        Ok(results) => results.iter().for_each(|result| give(result.as_ptr(), result.len())),
        Err(message) => {
            give(message.as_ptr().cast(), message.count_bytes());
            return false;
        }
    }
    true
}
