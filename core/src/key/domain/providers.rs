//! Domains that say nothing about where someone works.
//!
//! These lists are part of `company_domain`'s rules: changing one changes that kind's version.

use std::collections::HashSet;
use std::sync::LazyLock;

type Set = LazyLock<HashSet<&'static str>>;

/// Whether anyone can get a mailbox at this registrable domain.
pub fn is_free_mail(domain: &str) -> bool {
    static SET: Set = LazyLock::new(|| MAILBOXES.split_ascii_whitespace().collect());
    SET.contains(domain) || is_worldwide_brand(domain)
}

/// Whether the site's pages or subdomains mostly stand for its users.
pub fn hosts_others(domain: &str) -> bool {
    static SET: Set = LazyLock::new(|| SHARED_SITES.split_ascii_whitespace().collect());
    SET.contains(domain)
}

/// Whether people type this to get past a form that insists.
pub fn is_placeholder(domain: &str) -> bool {
    matches!(domain, "n.a" | "na.com" | "noemail.com" | "nomail.com" | "none.com" | "unknown.com")
}

/// These run mail under the suffixes of dozens of countries.
fn is_worldwide_brand(domain: &str) -> bool {
    let Some((name, suffix)) = domain.split_once('.') else { return false };
    let country = suffix.strip_prefix("com.").or_else(|| suffix.strip_prefix("co.")).unwrap_or(suffix);
    // Companies buy these as words rather than as countries.
    let is_country = country.len() == 2 && !matches!(suffix, "ai" | "io" | "me" | "tv");
    matches!(name, "aol" | "gmail" | "gmx" | "hotmail" | "outlook" | "yahoo" | "yandex")
        && (suffix == "com" || is_country)
}

/// Webmail, internet providers' mailboxes for their customers, relays, and throwaway addresses.
const MAILBOXES: &str = "
    10minutemail.com 126.com 139.com 163.com 188.com 189.cn 21cn.com a1.net abv.bg accountant.com aim.com
    alice.it aliceadsl.fr aliyun.com ameritech.net anonaddy.com anonaddy.me aon.at arcor.de arnet.com.ar
    asia.com atlas.cz att.net au.com azet.sk bbox.fr bell.net bellsouth.net biglobe.ne.jp bigmir.net
    bigpond.com bigpond.com.au bigpond.net.au bk.ru bluewin.ch blueyonder.co.uk bol.com.br bredband.net
    btinternet.com btopenworld.com cableone.net casema.nl cegetel.net centrum.cz centrum.sk centurylink.net
    centurytel.net charter.net cheerful.com chello.at chello.nl citromail.hu clix.pt club-internet.fr
    cogeco.ca comcast.net comhem.se compuserve.com consultant.com countermail.com cox.net cs.com daum.net
    dir.bg dispostable.com disroot.org docomo.ne.jp dodo.com.au dr.com duck.com earthlink.net eastlink.ca
    eim.ae eircom.net email.com email.cz email.de email.it embarqmail.com emirates.net.ae engineer.com
    europe.com excite.com ezweb.ne.jp fastmail.com fastmail.fm fastmail.net fastwebnet.it fibertel.com.ar
    flash.net foxmail.com free.fr freemail.hu freenet.de frontier.com frontiernet.net gamil.com gazeta.pl
    getmail.no getnada.com globo.com globomail.com gmai.com gmail.co gmail.com gmail.con gmial.com gmx.biz
    gmx.info gmx.net gmx.org goo.jp googlemail.com guerrillamail.com hanmail.net hetnet.nl hey.com hinet.net
    hispeed.ch home.nl hot.ee hotmial.com hush.com hushmail.com i.ua icloud.com ig.com.br iinet.net.au
    iname.com inbox.com inbox.lt inbox.lv inbox.ru indiatimes.com interia.eu interia.pl internet.ru
    inwind.it iol.it iol.pt jubii.dk juno.com kabelmail.de kakao.com keemail.me kimo.com kolumbus.fi
    korea.com kpnmail.nl laposte.net latinmail.com legalmail.it libero.it list.ru live.at live.be live.ca
    live.cl live.cn live.co.kr live.co.uk live.co.za live.com live.com.ar live.com.au live.com.mx
    live.com.my live.com.pt live.com.sg live.de live.dk live.fi live.fr live.hk live.ie live.in live.it
    live.jp live.nl live.no live.ru live.se love.com luukku.com lycos.com mac.com magenta.de mail.bg
    mail.com mail.de mail.dk mail.ee mail.kz mail.ru mailbox.org maildrop.cc mailfence.com mailinator.com
    mchsi.com me.com meta.ua mindspring.com movistar.es mozmail.com msn.com mts.net mweb.co.za mynet.com
    myself.com myyahoo.com nate.com naver.com net.hr netcabo.pt netscape.net netvigator.com netzero.com
    netzero.net neuf.fr nifty.com noos.fr ntlworld.com numericable.fr o2.pl ocn.ne.jp oi.com.br on.net
    onet.eu onet.pl online.de online.no ono.com op.pl optimum.net optonline.net optusnet.com.au orange.fr
    otenet.gr ozemail.com.au pacbell.net passinbox.com passmail.net passport.com pchome.com.tw pec.it
    plala.or.jp planet.nl pm.me pobox.com poczta.fm post.com post.cz posteo.de posteo.net prodigy.net
    prodigy.net.mx proton.me protonmail.ch protonmail.com proximus.be pt.lu q.com qq.com r7.com rambler.ru
    rediff.com rediffmail.com riseup.net roadrunner.com rocketmail.com rogers.com rr.com runbox.com sapo.pt
    sasktel.net sbcglobal.net scarlet.be seznam.cz sfr.fr sharklasers.com shaw.ca sify.com simnet.is
    simplelogin.com sina.cn sina.com singnet.com.sg siol.net sky.com skynet.be snet.net so-net.ne.jp
    softbank.jp softbank.ne.jp sohu.com spectrum.net speedy.com.ar spray.se startmail.com streamyx.com
    suddenlink.net sunrise.ch suomi24.fi swbell.net sympatico.ca t-com.hr t-online.de t-online.hu talk21.com
    talktalk.net techie.com telefonica.net telenet.be telfort.nl telia.com telkomsa.net telus.net
    temp-mail.org terra.com.br terra.es tesco.net tim.it tin.it tiscali.co.uk tiscali.it tlen.pl tom.com
    tpg.com.au trashmail.com tut.by tuta.com tuta.io tutamail.com tutanota.com tutanota.de twc.com ukr.net
    unitybox.de uol.com.br upcmail.nl usa.com utanet.at verizon.net videotron.ca virgilio.it virgin.net
    virginmedia.com vodafonemail.de vodamail.co.za volny.cz vp.pl walla.co.il walla.com wanadoo.es
    wanadoo.fr web.de webmail.co.za westnet.com.au windowslive.com windstream.net wp.pl writeme.com
    xs4all.nl xtra.co.nz y7mail.com ya.ru ybb.ne.jp yeah.net ymail.com ymobile.ne.jp yopmail.com yopmail.fr
    ziggo.nl zipmail.com.br zoho.com zohomail.com zohomail.eu zohomail.in zonnet.nl zoznam.sk
";

/// Social networks, directories, link shorteners, and hosts of sites that the suffix list may lack.
const SHARED_SITES: &str = "
    about.me alibaba.com angel.co atlassian.net behance.net bit.ly business.site calendly.com crunchbase.com
    ebay.com etsy.com facebook.com fb.com fb.me g.page github.com gitlab.com godaddysites.com goo.gl
    google.com instagram.com jimdo.com jimdofree.com jimdosite.com linkedin.com linktr.ee lnkd.in medium.com
    onmicrosoft.com pinterest.com sharepoint.com squarespace.com substack.com t.co t.me tiktok.com
    tinyurl.com tripadvisor.com tumblr.com twitter.com vk.com wa.me weebly.com wellfound.com wikipedia.org
    wix.com wordpress.com x.com xing.com yelp.com youtu.be youtube.com zendesk.com
";

#[cfg(test)]
mod tests {
    use super::*;

    /// Any other entry could never be looked up.
    #[test]
    fn every_entry_is_a_registrable_domain() {
        let entries = MAILBOXES.split_ascii_whitespace().chain(SHARED_SITES.split_ascii_whitespace());
        let others: Vec<_> = entries
            .filter(|&entry| psi_suffix::registrable(entry).is_none_or(|found| found.domain != entry))
            .collect();
        assert!(others.is_empty(), "{others:?}");
    }
}
