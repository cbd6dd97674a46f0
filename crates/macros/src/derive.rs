//! The derives of `Data`, `Bindings` and `Linkable`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{DeriveInput, Fields, GenericParam};

/// `impl<T: Trait> Trait for Name<T>`, up to the opening brace.
fn header(input: &DeriveInput, name: &TokenStream) -> TokenStream {
    let mut generics = input.generics.clone();
    for parameter in generics.type_params_mut() {
        parameter.bounds.push(syn::parse_quote!(#name));
    }
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let ty = &input.ident;
    quote!(#[automatically_derived] impl #parameters #name for #ty #arguments #bounds)
}

/// The code for the fields of a struct or of one variant.
struct Record {
    words: TokenStream,
    pattern: TokenStream,
    put: TokenStream,
    take: TokenStream,
}

fn record(path: &TokenStream, fields: &Fields) -> Record {
    let krate = crate::kernel_crate();
    let types = fields.iter().map(|field| &field.ty);
    let members = Vec::from_iter(fields.members());
    let names = Vec::from_iter((0..members.len()).map(|i| format_ident!("field_{i}")));
    Record {
        words: quote!(0 #(+ <#types as #krate::Data>::WORDS)*),
        pattern: quote!(#path { #(#members: #names),* }),
        put: quote!(#(#krate::generated::put(&mut words, #names);)*),
        take: quote!(#path { #(#members: #krate::generated::take(&mut words)),* }),
    }
}

pub fn data(input: &DeriveInput) -> syn::Result<TokenStream> {
    let krate = crate::kernel_crate();
    let (words, encode, decode) = match &input.data {
        syn::Data::Struct(data) => {
            let Record { words, pattern, put, take } = record(&quote!(Self), &data.fields);
            (words, quote!(let #pattern = self; #put), take)
        }
        syn::Data::Enum(data) if !data.variants.is_empty() => {
            let (mut sizes, mut encoders, mut decoders) = (Vec::new(), Vec::new(), Vec::new());
            for (tag, variant) in (0u32..).zip(&data.variants) {
                let name = &variant.ident;
                let Record { words, pattern, put, take } = record(&quote!(Self::#name), &variant.fields);
                sizes.push(words);
                encoders.push(quote!(#pattern => { #krate::generated::put(&mut words, &#tag); #put }));
                let is_last = tag as usize + 1 == data.variants.len();
                decoders.push(if is_last { quote!(_ => #take) } else { quote!(#tag => #take) });
            }
            (
                quote!({ let mut most = 0; #(if #sizes > most { most = #sizes; })* 1 + most }),
                quote!(words[..<Self as #krate::Data>::WORDS].fill(0); match self { #(#encoders)* }),
                quote!(match #krate::generated::take::<u32>(&mut words) { #(#decoders),* }),
            )
        }
        _ => {
            return Err(syn::Error::new(
                input.ident.span(),
                "`Data` needs a struct, or an enum with a variant",
            ));
        }
    };
    let header = header(input, &quote!(#krate::Data));
    Ok(quote! {
        #[allow(unused_mut, unused_variables, unused_comparisons)]
        #header {
            const WORDS: usize = #words;
            #[inline]
            fn encode(&self, mut words: &mut [u32]) { #encode }
            #[inline]
            fn decode(mut words: &[u32]) -> Self { #decode }
        }
    })
}

pub fn bindings(input: &DeriveInput) -> syn::Result<TokenStream> {
    let syn::Data::Struct(data) = &input.data else {
        return Err(syn::Error::new(input.ident.span(), "`Bindings` needs a struct"));
    };
    let krate = crate::kernel_crate();
    let header = header(input, &quote!(#krate::Bindings));
    let members = data.fields.members();
    Ok(quote! {
        #[allow(unused_variables)]
        #header {
            fn bind<'bound>(&'bound self, arguments: &mut #krate::host::Arguments<'bound>) {
                #(#krate::Bindings::bind(&self.#members, arguments);)*
            }
        }
    })
}

/// Code that gives the `ConcreteType` of each type parameter and const parameter.
pub fn concrete_types(generics: &syn::Generics) -> impl Iterator<Item = TokenStream> {
    let krate = crate::kernel_crate();
    generics.params.iter().filter_map(move |parameter| match parameter {
        GenericParam::Type(syn::TypeParam { ident, .. }) => {
            Some(quote!(<#ident as #krate::Linkable>::concrete_type()))
        }
        GenericParam::Const(syn::ConstParam { ident, .. }) => {
            Some(quote!(#krate::host::ConcreteType::Number(#ident as u64)))
        }
        GenericParam::Lifetime(_) => None,
    })
}

pub fn linkable(mut input: DeriveInput) -> TokenStream {
    let krate = crate::kernel_crate();
    let is_bound = syn::parse_quote!(Self: #krate::Bindings + ::std::marker::Send);
    input.generics.make_where_clause().predicates.push(is_bound);
    let header = header(&input, &quote!(#krate::Linkable));
    let arguments = concrete_types(&input.generics);
    let (name, (_, generics, _)) = (&input.ident, input.generics.split_for_impl());
    quote! {
        #header {
            fn concrete_type() -> #krate::host::ConcreteType {
                let path =
                    #krate::host::ItemPath { kernels: &KERNELS, module: module_path!(), name: stringify!(#name) };
                #krate::host::ConcreteType::Named(path, ::std::vec![#(#arguments),*])
            }

            fn concrete_type_of_value(&self) -> #krate::host::ConcreteType {
                // The kernel compiler finds the type by its module and name. This line refuses a type that is declared
                // in a function, for which those would name another type or none.
                let _: &self::#name #generics = self;
                <Self as #krate::Linkable>::concrete_type()
            }
        }
    }
}
