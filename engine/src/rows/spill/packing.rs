//! Records as bytes that sort as their fields do. Those in sealed files are a stored format.

/// A type of record. `Unpacked` is the type itself, borrowing from the bytes that it is read from.
pub trait Packed {
    type Unpacked<'a>;

    fn pack(record: Self::Unpacked<'_>, out: &mut Vec<u8>);

    fn unpack(bytes: &[u8]) -> Self::Unpacked<'_>;
}

/// One field of a record. Numbers are big-endian, so unsigned ones sort by value.
pub trait Field<'a> {
    fn write(self, out: &mut Vec<u8>);

    /// Takes the field off the front of `bytes`.
    fn read(bytes: &mut &'a [u8]) -> Self;
}

/// A record that is any bytes. As a field, a slice takes all that is left, so it comes last.
pub type Raw = &'static [u8];

/// A field of UTF-8 that other fields may follow.
#[derive(Clone, Copy, PartialEq)]
pub struct Text<'a>(pub &'a [u8]);

/// Declares a struct whose fields are packed in their order.
macro_rules! packed {
    (
        $(#[$doc:meta])*
        $visibility:vis struct $name:ident $(<$lifetime:lifetime>)? {
            $($(#[$field_doc:meta])* $field_visibility:vis $field:ident: $ty:ty,)*
        }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        $visibility struct $name $(<$lifetime>)? {
            $($(#[$field_doc])* $field_visibility $field: $ty,)*
        }

        impl $crate::rows::spill::Packed for packed!(@with $name 'static $($lifetime)?) {
            type Unpacked<'bytes> = packed!(@with $name 'bytes $($lifetime)?);

            #[inline]
            fn pack(record: Self::Unpacked<'_>, out: &mut Vec<u8>) {
                $($crate::rows::spill::Field::write(record.$field, out);)*
            }

            #[inline]
            fn unpack(mut bytes: &[u8]) -> Self::Unpacked<'_> {
                $name { $($field: $crate::rows::spill::Field::read(&mut bytes),)* }
            }
        }
    };
    (@with $name:ident $given:lifetime) => { $name };
    (@with $name:ident $given:lifetime $declared:lifetime) => { $name<$given> };
}

pub(crate) use packed;

/// The first `N` of at least so many bytes.
pub fn first_bytes<const N: usize>(mut bytes: &[u8]) -> [u8; N] {
    Field::read(&mut bytes)
}

impl Packed for Raw {
    type Unpacked<'a> = &'a [u8];

    #[inline]
    fn pack(record: &[u8], out: &mut Vec<u8>) {
        record.write(out);
    }

    #[inline]
    fn unpack(bytes: &[u8]) -> &[u8] {
        bytes
    }
}

impl<const N: usize> Packed for [u8; N] {
    type Unpacked<'a> = Self;

    #[inline]
    fn pack(record: Self, out: &mut Vec<u8>) {
        record.write(out);
    }

    #[inline]
    fn unpack(bytes: &[u8]) -> Self {
        first_bytes(bytes)
    }
}

impl<'a> Field<'a> for &'a [u8] {
    #[inline]
    fn write(self, out: &mut Vec<u8>) {
        out.extend_from_slice(self);
    }

    #[inline]
    fn read(bytes: &mut &'a [u8]) -> Self {
        std::mem::take(bytes)
    }
}

impl<const N: usize> Field<'_> for [u8; N] {
    #[inline]
    fn write(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self);
    }

    #[inline]
    fn read(bytes: &mut &[u8]) -> Self {
        let mut field = [0; N];
        field.copy_from_slice(&bytes[..N]);
        *bytes = &bytes[N..];
        field
    }
}

impl Field<'_> for bool {
    fn write(self, out: &mut Vec<u8>) {
        out.push(self.into());
    }

    fn read(bytes: &mut &[u8]) -> Self {
        u8::read(bytes) == 1
    }
}

impl Text<'_> {
    /// UTF-8 has no such byte.
    const END: u8 = 0xff;
}

impl<'a> Field<'a> for Text<'a> {
    fn write(self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.0);
        out.push(Self::END);
    }

    fn read(bytes: &mut &'a [u8]) -> Self {
        let mut pieces = bytes.splitn(2, |byte| *byte == Self::END);
        let text = pieces.next().unwrap_or_default();
        *bytes = pieces.next().unwrap_or_default();
        Self(text)
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Field<'_> for $number {
            #[inline]
            fn write(self, out: &mut Vec<u8>) {
                self.to_be_bytes().write(out);
            }

            #[inline]
            fn read(bytes: &mut &[u8]) -> Self {
                Self::from_be_bytes(Field::read(bytes))
            }
        }

        impl Packed for $number {
            type Unpacked<'a> = Self;

            fn pack(record: Self, out: &mut Vec<u8>) {
                record.write(out);
            }

            fn unpack(mut bytes: &[u8]) -> Self {
                Self::read(&mut bytes)
            }
        }
    )*};
}

numbers!(u8, u16, u32, u64, u128);
