//! The same chain in the two peers that are libraries.

use std::collections::HashMap;
use std::hint::black_box;
use std::time::Duration;

use biscuit_auth::{AuthorizerBuilder, AuthorizerLimits, Biscuit, BlockBuilder, KeyPair};
use tenuo::wire::{WarrantStack, decode_stack, encode_stack};
use tenuo::{Authorizer, ConstraintSet, ConstraintValue, OneOf, SigningKey, Warrant};

use crate::Outcome;
use crate::checked::{Group, bench};
use crate::order::{LINKS, capabilities, hosts};

/// With the key of the last one's holder.
fn warrants() -> Outcome<(Vec<Warrant>, Authorizer, SigningKey)> {
    let (owner, mut holder) = (SigningKey::generate(), SigningKey::generate());
    let mut constraints = ConstraintSet::new();
    constraints.insert("host", OneOf::new(hosts()));
    let root = capabilities()
        .fold(Warrant::builder(), |root, name| root.capability(name, constraints.clone()));
    let mut chain =
        vec![root.holder(holder.public_key()).ttl(Duration::from_secs(3_600)).build(&owner)?];
    for _ in 0..LINKS {
        let next = SigningKey::generate();
        let link = chain
            .last()
            .ok_or("no root")?
            .attenuate()
            .inherit_all()
            .holder(next.public_key())
            .build(&holder)?;
        chain.push(link);
        holder = next;
    }
    Ok((chain, Authorizer::new().with_trusted_root(owner.public_key()), holder))
}

fn biscuit() -> Outcome<(Biscuit, KeyPair)> {
    let (owner, names, places) =
        (KeyPair::new(), Vec::from_iter(capabilities()), Vec::from_iter(hosts()));
    let check = format!(
        "check if tool($tool), host($host), {names:?}.contains($tool), {places:?}.contains($host);"
    );
    let mut token = Biscuit::builder().code(&check)?.build(&owner)?;
    for _ in 0..LINKS {
        token = token.append(BlockBuilder::new().code(&check)?)?;
    }
    Ok((token, owner))
}

/// Each asks for one capability at one host.
pub fn decisions(group: &mut Group) -> Outcome {
    let (tool, host) = capabilities().zip(hosts()).last().ok_or("no entries")?;
    let (leaf, (token, _)) = (warrants()?.0.pop().ok_or("no leaf")?, biscuit()?);
    let limits = AuthorizerLimits { max_time: Duration::from_secs(1), ..Default::default() };
    let asked = AuthorizerBuilder::new()
        .code(format!("tool({tool:?}); host({host:?}); allow if true;"))?
        .set_limits(limits);
    let arguments = HashMap::from([("host".to_owned(), ConstraintValue::from(host))]);
    bench(group, "tenuo, the leaf alone", || {
        Ok(leaf.check_constraints(black_box(&tool), black_box(&arguments))?)
    });
    bench(group, "biscuit-auth, the whole token", || {
        Ok(asked.clone().build(black_box(&token))?.authorize().map(drop)?)
    });
    Ok(())
}

/// The holder proves that it has its key, and the server checks that, the chain and the call.
pub fn whole_decision(group: &mut Group) -> Outcome {
    let (tool, host) = capabilities().zip(hosts()).last().ok_or("no entries")?;
    let (chain, authorizer, holder) = warrants()?;
    let arguments = HashMap::from([("host".to_owned(), ConstraintValue::from(host))]);
    bench(group, "tenuo, the chain and the holder's proof", || {
        let proof = chain.last().ok_or("no leaf")?.sign(&holder, &tool, &arguments)?;
        Ok(authorizer
            .check_chain(black_box(&chain), &tool, &arguments, Some(&proof), &[])
            .map(drop)?)
    });
    Ok(())
}

pub fn verifications(group: &mut Group) -> Outcome {
    let ((chain, authorizer, _), (token, owner)) = (warrants()?, biscuit()?);
    let (stack, bytes, key) =
        (encode_stack(&WarrantStack(chain))?, token.to_vec()?, owner.public());
    println!("tenuo: {} bytes, 9 signatures", stack.len());
    bench(group, "tenuo", || {
        Ok(authorizer.verify_chain(&decode_stack(black_box(&stack))?.0).map(drop)?)
    });
    println!("biscuit-auth: {} bytes, 9 signatures", bytes.len());
    bench(group, "biscuit-auth", || Ok(Biscuit::from(black_box(&bytes), key).map(drop)?));
    Ok(())
}
