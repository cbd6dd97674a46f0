//! `#[kernel]`: the typed `name::call(..)` that packs a kernel's arguments.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::{FnArg, Ident, ItemFn, Pat, Type};

/// What one parameter adds to each part of the generated function.
#[derive(Default)]
struct Parameter {
    host_type: TokenStream,
    /// Code that lowers the limit on the number of threads.
    limit: TokenStream,
    /// Code that appends the parameter to the arguments for compiled IR.
    bind: TokenStream,
    /// Code that runs once before a native launch.
    prepare: TokenStream,
    /// Code that runs once for each range of native threads.
    deal: TokenStream,
    /// The native argument, where that is not the parameter's name.
    argument: Option<TokenStream>,
}

/// A name for a generated local, which no parameter's name can shadow.
fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

fn is_cell(ty: &Type) -> bool {
    matches!(ty, Type::Path(ty) if ty.path.segments.last().is_some_and(|last| last.ident == "AtomicU32"))
}

fn parameter(name: &Ident, ty: &Type) -> syn::Result<Parameter> {
    let krate = crate::kernel_crate();
    let [arguments, limit, threads, offset] = ["arguments", "limit", "threads", "offset"].map(local);
    let buffer = |kind| quote!(#arguments.buffer(#krate::host::Argument::#kind(#name)););
    let Type::Reference(reference) = ty else {
        return Ok(Parameter {
            host_type: quote!(#ty),
            bind: quote!(#arguments.value(#name);),
            ..Default::default()
        });
    };
    Ok(match (&*reference.elem, reference.mutability.is_some()) {
        (Type::Slice(_), true) => {
            let message = "threads cannot share a `&mut [T]`: take `&mut T` for the thread's own element, \
                           or `&[AtomicU32]`";
            return Err(syn::Error::new_spanned(ty, message));
        }
        (Type::Slice(slice), false) if is_cell(&slice.elem) => Parameter {
            host_type: quote!(&'call mut #krate::Buffer<u32>),
            bind: buffer(quote!(Cells)),
            prepare: quote!(let #name = #krate::generated::cells(#name.write()?);),
            ..Default::default()
        },
        (Type::Slice(syn::TypeSlice { elem, .. }), false) => Parameter {
            host_type: quote!(&'call #krate::Buffer<#elem>),
            bind: buffer(quote!(Read)),
            prepare: quote!(let #name = #name.read()?;),
            ..Default::default()
        },
        (element, true) => Parameter {
            host_type: quote!(&'call mut #krate::Buffer<#element>),
            limit: quote!(let #limit = #limit.min(#name.len());),
            bind: buffer(quote!(Own)),
            prepare: quote!(let mut #name = #name.write()?;),
            deal: quote!(let #name = #krate::generated::deal(&mut #name, #threads.len());),
            argument: Some(quote!(&mut #name[#offset])),
        },
        (shared, false) => Parameter {
            host_type: quote!(&'call #shared),
            bind: quote!(#krate::Bindings::bind(#name, &mut #arguments);),
            ..Default::default()
        },
    })
}

pub fn expand(function: &ItemFn) -> syn::Result<TokenStream> {
    let signature = &function.sig;
    let refuse = |message| Err(syn::Error::new_spanned(signature, message));
    if signature.generics.type_params().count() + signature.generics.const_params().count() > 0 {
        return refuse("an entry point cannot be generic: call a generic function from it");
    }
    if !matches!(signature.output, syn::ReturnType::Default) {
        return refuse("an entry point returns nothing: write its result to a `&mut` parameter");
    }
    if signature.inputs.is_empty() {
        return refuse("an entry point's first parameter is the thread's index, a `u32`");
    }

    let (mut names, mut parameters) = (Vec::new(), Vec::new());
    for (position, input) in signature.inputs.iter().enumerate().skip(1) {
        let FnArg::Typed(input) = input else { return refuse("an entry point cannot be a method") };
        let name = match &*input.pat {
            Pat::Ident(pattern) => pattern.ident.clone(),
            _ => format_ident!("parameter_{position}"),
        };
        parameters.push(parameter(&name, &input.ty)?);
        names.push(name);
    }
    let all = |part: fn(&Parameter) -> &TokenStream| Vec::from_iter(parameters.iter().map(part));
    let (host_types, limits, binds) = (all(|p| &p.host_type), all(|p| &p.limit), all(|p| &p.bind));
    let (prepares, deals) = (all(|p| &p.prepare), all(|p| &p.deal));
    let native_arguments =
        parameters.iter().zip(&names).map(|(p, name)| p.argument.clone().unwrap_or(quote!(#name)));

    let krate = crate::kernel_crate();
    let (name, visibility) = (&signature.ident, &function.vis);
    let [arguments, limit, threads, offset, index, target] =
        ["arguments", "limit", "threads", "offset", "index", "target"].map(local);
    let doc = format!("Packs the arguments of the `{name}` kernel, for a device to launch.");
    Ok(quote! {
        #[doc = #doc]
        #[allow(non_camel_case_types)]
        #visibility struct #name {}

        impl #name {
            #[doc = #doc]
            #[allow(unused_mut, unused_variables, clippy::too_many_arguments)]
            #visibility fn call<'call>(#(#names: #host_types),*) -> #krate::host::Call<'call> {
                let #limit = usize::MAX;
                #(#limits)*
                #krate::host::Call {
                    entry: #krate::host::ItemPath { kernels: &KERNELS, module: module_path!(), name: stringify!(#name) },
                    thread_limit: #limit,
                    prepare: ::std::boxed::Box::new(move |#target| ::std::result::Result::Ok(match #target {
                        #krate::host::Target::Compiled => {
                            let mut #arguments = #krate::host::Arguments::default();
                            #(#binds)*
                            #krate::host::Prepared::Compiled(#arguments)
                        }
                        #krate::host::Target::Native => {
                            #(#prepares)*
                            #krate::host::Prepared::Native(::std::boxed::Box::new(move |#threads| {
                                #(#deals)*
                                ::std::boxed::Box::new(move || {
                                    for (#offset, #index) in #threads.enumerate() {
                                        self::#name(#index, #(#native_arguments),*);
                                    }
                                })
                            }))
                        }
                    })),
                }
            }
        }
    })
}
