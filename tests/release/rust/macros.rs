//! What the lines in `pinned/` mean. Generic parameters come first in brackets, and `where` clauses last.

/// A function can be called like this. The callee is in braces.
macro_rules! call {
    ($($kind:ident)+ [$($generics:tt)*] {$callee:expr} ($($arg:ident: $input:ty),*) $(-> $output:ty)?
        $(, where $($bounds:tt)*)?) => {
        const _: () = {
            $($kind)+ pin<$($generics)*>($($arg: $input),*) $(-> $output)? where $($($bounds)*)? {
                finish!($($kind)+, $callee($($arg),*))
            }
        };
    };
}

macro_rules! finish {
    (async fn, $call:expr) => {
        $call.await
    };
    ($($kind:ident)+, $call:expr) => {
        $call
    };
}

/// Constants or unit variants have this type.
macro_rules! values {
    ([$($generics:tt)*] $type:ty: $($value:expr),+) => {
        const _: () = {
            fn pin<$($generics)*>() {
                $(let _: $type = $value;)+
            }
        };
    };
}

/// A struct has at least these fields.
macro_rules! fields {
    ([$($generics:tt)*] $type:ty {$($field:tt: $field_type:ty),*}) => {
        const _: () = {
            fn pin<$($generics)*>(value: &$type) {
                $(let _: *const $field_type = &raw const value.$field;)*
            }
        };
    };
}

/// A variant has at least these fields.
macro_rules! variant {
    ([$($generics:tt)*] $type:ty: $variant:path {$($field:ident: $field_type:ty),*}) => {
        const _: () = {
            #[allow(irrefutable_let_patterns)]
            fn pin<$($generics)*>(value: &$type) {
                if let $variant { $($field,)* .. } = value {
                    $(let _: *const $field_type = &raw const *$field;)*
                }
            }
        };
    };
}

/// A type implements these traits.
macro_rules! impls {
    ([$($generics:tt)*] $type:ty: [$($traits:tt)*] $(, where $($bounds:tt)*)?) => {
        const _: () = {
            fn pin<$($generics)*>(value: Box<$type>) -> Box<impl ?Sized + $($traits)*> where $($($bounds)*)? {
                value
            }
        };
    };
}

/// Two names mean one type.
macro_rules! same {
    ([$($generics:tt)*] $alias:ty = $type:ty) => {
        const _: () = {
            fn pin<$($generics)*>(value: *mut $alias) -> *mut $type {
                value
            }
        };
    };
}

/// The facts of a value's JSON.
macro_rules! stored {
    ($value:expr) => {
        crate::values::leaves(
            concat!(stringify!($value), " is stored as "),
            &serde_json::json!($value),
        )
    };
}

macro_rules! displayed {
    ($value:expr) => {
        vec![format!(
            "{} is displayed as `{}`",
            stringify!($value),
            $value
        )]
    };
}

/// The facts of a value's fields, which covers those that JSON omits and types that have none.
macro_rules! debugged {
    ($value:expr) => {
        crate::rust::fields(stringify!($value), &format!("{:#?}", $value))
    };
}
