//! Puts the checks for a full stack and for a cancelled launch into a function that rustc compiles.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::{Block, ExprForLoop, ExprLoop, ExprWhile, ItemFn, Stmt, Token, parse_quote};

/// Makes the function check the depth of the stack when it starts.
pub fn limit_depth(function: &mut ItemFn) {
    let (krate, name) = (crate::kernel_crate(), &function.sig.ident);
    // The error takes its line from the call.
    let krate = TokenStream::from_iter(krate.into_iter().map(|mut token| {
        token.set_span(name.span());
        token
    }));
    let check = quote_spanned!(name.span()=> #krate::generated::enter(stringify!(#name)););
    function.block.stmts.insert(0, parse_quote!(#check));
}

/// Makes each iteration of the function's loops look for a cancelled launch.
pub fn poll_in_loops(function: &mut ItemFn) -> syn::Result<()> {
    let krate = crate::kernel_crate();
    Poller(parse_quote!(#krate::generated::poll();)).block(&mut function.block)
}

/// Holds the statement that polls.
struct Poller(Stmt);

impl Poller {
    fn block(&self, block: &mut Block) -> syn::Result<()> {
        let statements = &block.stmts;
        block.stmts = Block::parse_within.parse2(self.tokens(quote!(#(#statements)*))?)?;
        Ok(())
    }

    fn body(&self, body: &mut Block) -> syn::Result<()> {
        self.block(body).map(|()| body.stmts.insert(0, self.0.clone()))
    }

    fn tokens(&self, tokens: TokenStream) -> syn::Result<TokenStream> {
        let all = |input: ParseStream| {
            std::iter::from_fn(|| (!input.is_empty()).then(|| self.next(input))).collect()
        };
        all.parse2(tokens)
    }

    /// The next loop or token. What only looks like a loop, such as the `for` of an `impl`, stays as it is.
    fn next(&self, input: ParseStream) -> syn::Result<TokenStream> {
        macro_rules! rewrite {
            ($($keyword:tt => $kind:ty),*) => {$(
                if input.peek(Token![$keyword]) && input.fork().parse::<$kind>().is_ok() {
                    let mut repeated: $kind = input.parse()?;
                    return self.body(&mut repeated.body).map(|()| repeated.into_token_stream());
                }
            )*};
        }
        rewrite!(loop => ExprLoop, while => ExprWhile, for => ExprForLoop);
        // A constant is evaluated while compiling, and can call no such function.
        if input.peek(Token![const]) && input.fork().parse::<Stmt>().is_ok() {
            return input.parse::<Stmt>().map(ToTokens::into_token_stream);
        }
        Ok(match input.parse()? {
            TokenTree::Group(group) if group.delimiter() != Delimiter::None => {
                let mut rewritten = Group::new(group.delimiter(), self.tokens(group.stream())?);
                rewritten.set_span(group.span());
                rewritten.into_token_stream()
            }
            token => token.into_token_stream(),
        })
    }
}
