//! Spreading work over threads, or doing it in place where there are none.

#[cfg(feature = "threads")]
pub use rayon::{ThreadPool, join, prelude};

#[cfg(not(feature = "threads"))]
pub use self::serial::{ThreadPool, join, prelude};

/// Runs `work` on `pool`, or without one on the pool that the calling thread belongs to.
pub fn within<T: Send>(pool: Option<&ThreadPool>, work: impl FnOnce() -> T + Send) -> T {
    match pool {
        Some(pool) => pool.install(work),
        None => work(),
    }
}

/// The few parts of rayon that this crate uses, on the calling thread.
#[cfg(not(feature = "threads"))]
mod serial {
    use std::iter::{Enumerate, FlatMap, Map, Zip};
    use std::slice::{Chunks, ChunksMut, Iter, IterMut};

    pub mod prelude {
        pub use super::{IntoSerial, SerialSlice};
    }

    pub struct ThreadPool;

    impl ThreadPool {
        pub fn install<T>(&self, work: impl FnOnce() -> T) -> T {
            work()
        }
    }

    pub fn join<A, B>(first: impl FnOnce() -> A, second: impl FnOnce() -> B) -> (A, B) {
        (first(), second())
    }

    /// An iterator whose methods take it by value, as rayon's do.
    pub struct Serial<I>(I);

    impl<I: Iterator> Iterator for Serial<I> {
        type Item = I::Item;

        fn next(&mut self) -> Option<I::Item> {
            self.0.next()
        }
    }

    impl<I: Iterator> Serial<I> {
        pub fn with_min_len(self, _: usize) -> Self {
            self
        }

        pub fn with_max_len(self, _: usize) -> Self {
            self
        }

        pub fn zip<J: IntoIterator>(self, other: J) -> Serial<Zip<I, J::IntoIter>> {
            Serial(self.0.zip(other))
        }

        pub fn enumerate(self) -> Serial<Enumerate<I>> {
            Serial(self.0.enumerate())
        }

        pub fn map<T, F: FnMut(I::Item) -> T>(self, each: F) -> Serial<Map<I, F>> {
            Serial(self.0.map(each))
        }

        pub fn flat_map_iter<J: IntoIterator, F: FnMut(I::Item) -> J>(self, each: F) -> FlatMap<I, J, F> {
            self.0.flat_map(each)
        }

        pub fn try_for_each<E>(mut self, each: impl FnMut(I::Item) -> Result<(), E>) -> Result<(), E> {
            self.0.try_for_each(each)
        }
    }

    pub trait IntoSerial: IntoIterator + Sized {
        fn into_par_iter(self) -> Serial<Self::IntoIter> {
            Serial(self.into_iter())
        }
    }

    impl<T: IntoIterator> IntoSerial for T {}

    pub trait SerialSlice<T>: AsRef<[T]> + AsMut<[T]> {
        fn par_iter(&self) -> Serial<Iter<'_, T>> {
            Serial(self.as_ref().iter())
        }

        fn par_iter_mut(&mut self) -> Serial<IterMut<'_, T>> {
            Serial(self.as_mut().iter_mut())
        }

        fn par_chunks(&self, size: usize) -> Serial<Chunks<'_, T>> {
            Serial(self.as_ref().chunks(size))
        }

        fn par_chunks_mut(&mut self, size: usize) -> Serial<ChunksMut<'_, T>> {
            Serial(self.as_mut().chunks_mut(size))
        }

        fn par_sort_unstable(&mut self)
        where
            T: Ord,
        {
            self.as_mut().sort_unstable();
        }
    }

    impl<T> SerialSlice<T> for [T] {}
}
