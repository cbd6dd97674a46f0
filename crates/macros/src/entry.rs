//! `#[kernel]`: the typed `name::call(..)` that packs a kernel's arguments.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::{FnArg, Ident, ItemFn, Pat, Type};

/// What one parameter adds to each part of the generated function.
#[derive(Default)]
struct Parameter {
    /// What the host passes. It passes nothing for a workgroup.
    host_type: Option<TokenStream>,
    /// Code that lowers the limit on the number of threads.
    limit: TokenStream,
    /// Code that appends the parameter to the arguments for compiled IR.
    bind: TokenStream,
    /// Code that runs once before a native launch.
    prepare: TokenStream,
    /// Code that runs once for each range of native threads.
    deal: TokenStream,
    /// Code that runs once for each native thread, and leaves its argument under the parameter's name.
    take: TokenStream,
    /// The `N` of a `&Workgroup<N>`.
    workgroup_size: Option<TokenStream>,
}

/// A name for a generated local, which no parameter's name can shadow.
fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// The last segment of a type's path, if its name is one of `names`.
fn named<'a>(ty: &'a Type, names: &[&str]) -> Option<&'a syn::PathSegment> {
    let Type::Path(ty) = ty else { return None };
    ty.path.segments.last().filter(|last| names.iter().any(|name| last.ident == name))
}

const CELLS: [&str; 6] = ["AtomicU32", "AtomicI32", "AtomicF32", "AtomicU64", "AtomicI64", "SyncCell"];

fn parameter(name: &Ident, ty: &Type) -> syn::Result<Parameter> {
    let krate = crate::kernel_crate();
    let [arguments, limit, threads] = ["arguments", "limit", "threads"].map(local);
    let buffer = |kind| quote!(#arguments.buffer(#krate::host::Argument::#kind(#name)););
    let Type::Reference(reference) = ty else {
        if named(ty, &["Workgroup", "StorageTexture"]).is_some() {
            return Err(syn::Error::new_spanned(ty, "take this by reference"));
        }
        return Ok(Parameter {
            host_type: Some(quote!(#ty)),
            bind: quote!(#arguments.value(#name);),
            ..Default::default()
        });
    };
    Ok(match (&*reference.elem, reference.mutability.is_some()) {
        (Type::Slice(_), true) => {
            let message = "threads cannot share a `&mut [T]`: take `&mut T` for the thread's own element, \
                           or `&[SyncCell<T>]` to write any";
            return Err(syn::Error::new_spanned(ty, message));
        }
        (Type::Slice(syn::TypeSlice { elem, .. }), false) if named(elem, &CELLS).is_some() => Parameter {
            host_type: Some(quote!(&'call mut #krate::Buffer<<#elem as #krate::Cell>::Value>)),
            bind: buffer(quote!(Cells)),
            prepare: quote!(let #name = <#elem as #krate::Cell>::share(#name.write()?);),
            ..Default::default()
        },
        (Type::Slice(syn::TypeSlice { elem, .. }), false) => Parameter {
            host_type: Some(quote!(&'call #krate::Buffer<#elem>)),
            bind: buffer(quote!(Read)),
            prepare: quote!(let #name = #name.read()?;),
            ..Default::default()
        },
        (shared, _) if let Some(workgroup) = named(shared, &["Workgroup"]) => {
            let syn::PathArguments::AngleBracketed(generics) = &workgroup.arguments else {
                return Err(syn::Error::new_spanned(
                    ty,
                    "give the number of threads, as in `&Workgroup<256>`",
                ));
            };
            let size = generics.args.last();
            Parameter { workgroup_size: Some(quote!(#size)), ..Default::default() }
        }
        (shared, _) if named(shared, &["StorageTexture"]).is_some() => Parameter {
            host_type: Some(quote!(&'call mut #krate::Texture)),
            bind: quote!(#krate::StorageTexture::bind(#name, &mut #arguments);),
            prepare: quote!(let #name = #krate::StorageTexture::new(#name)?;),
            take: quote!(let #name = &#name;),
            ..Default::default()
        },
        (element, true) => Parameter {
            host_type: Some(quote!(&'call mut #krate::Buffer<#element>)),
            limit: quote!(let #limit = #limit.min(#name.len());),
            bind: buffer(quote!(Own)),
            prepare: quote!(let mut #name = #name.write()?;),
            deal: quote!(let mut #name = #krate::generated::deal(&mut #name, #threads.len());),
            take: quote!(let #name = &mut #krate::generated::deal(&mut #name, 1)[0];),
            ..Default::default()
        },
        (shared, false) => Parameter {
            host_type: Some(quote!(&'call #shared)),
            bind: quote!(#krate::Bindings::bind(#name, &mut #arguments);),
            ..Default::default()
        },
    })
}

/// The generics of `call`, which are the kernel's with the lifetime of the call, and the code that names each to the
/// kernel compiler.
fn generics(kernel: &syn::Generics) -> (syn::Generics, Vec<TokenStream>) {
    let (krate, mut generics) = (crate::kernel_crate(), kernel.clone());
    generics.params.insert(0, syn::parse_quote!('call));
    generics.type_params_mut().for_each(|parameter| {
        parameter.bounds.extend::<[syn::TypeParamBound; 2]>([
            syn::parse_quote!(#krate::Linkable),
            syn::parse_quote!('call),
        ])
    });
    (generics, crate::derive::concrete_types(kernel).collect())
}

pub fn expand(function: &ItemFn, has_strict_floats: bool) -> syn::Result<TokenStream> {
    let signature = &function.sig;
    let refuse = |message| Err(syn::Error::new_spanned(signature, message));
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
    let (limits, binds) = (all(|p| &p.limit), all(|p| &p.bind));
    let (prepares, deals, takes) = (all(|p| &p.prepare), all(|p| &p.deal), all(|p| &p.take));
    let named = || parameters.iter().zip(&names);
    let inputs = named().filter_map(|(p, name)| p.host_type.as_ref().map(|ty| quote!(#name: #ty)));

    let krate = crate::kernel_crate();
    let (name, visibility) = (&signature.ident, &function.vis);
    let [arguments, limit, threads, index, target] =
        ["arguments", "limit", "threads", "index", "target"].map(local);
    let (generics, types) = generics(&signature.generics);
    let (declared, bounds) = (&generics.params, &generics.where_clause);
    let own = signature.generics.params.iter().filter_map(|parameter| match parameter {
        syn::GenericParam::Type(syn::TypeParam { ident, .. })
        | syn::GenericParam::Const(syn::ConstParam { ident, .. }) => Some(ident),
        syn::GenericParam::Lifetime(_) => None,
    });
    let thread = quote!(self::#name::<#(#own),*>(#index, #(#names),*));
    let (size, run) =
        match Vec::from_iter(named().filter_map(|(p, name)| Some((p.workgroup_size.as_ref()?, name))))[..] {
            [] => (quote!(1), quote!(for #index in #threads { #(#takes)* #thread; })),
            [(size, group)] => (
                quote!(#size as u32),
                quote!(#krate::generated::run_workgroups(#threads, |#index| {
                    #(#takes)*
                    move |#group: &#krate::Workgroup<#size>| #thread
                })),
            ),
            _ => return refuse("an entry point has one workgroup"),
        };
    let doc = format!("Packs the arguments of the `{name}` kernel, for a device to launch.");
    Ok(quote! {
        #[doc = #doc]
        #[allow(non_camel_case_types)]
        #visibility struct #name {}

        impl #name {
            #[doc = #doc]
            #[allow(unused_mut, unused_variables, unused_braces, clippy::too_many_arguments)]
            #visibility fn call<#declared>(#(#inputs),*) -> #krate::host::Call<'call> #bounds {
                let #limit = usize::MAX;
                #(#limits)*
                #krate::host::Call {
                    entry: #krate::host::ItemPath { kernels: &KERNELS, module: module_path!(), name: stringify!(#name) },
                    thread_limit: #limit,
                    workgroup_size: #size,
                    prepare: ::std::boxed::Box::new(move |#target| ::std::result::Result::Ok(match #target {
                        #krate::host::Target::Compiled => {
                            let mut #arguments = #krate::host::Arguments {
                                types: ::std::vec![#(#types),*],
                                has_strict_floats: #has_strict_floats,
                                ..::std::default::Default::default()
                            };
                            #(#binds)*
                            #krate::host::Prepared::Compiled(#arguments)
                        }
                        #krate::host::Target::Native => {
                            #(#prepares)*
                            #krate::host::Prepared::Native(::std::boxed::Box::new(move |#threads| {
                                #(#deals)*
                                ::std::boxed::Box::new(move || { #run })
                            }))
                        }
                    })),
                }
            }
        }
    })
}
