#pragma once

#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <troupe/net/transport_config.h>

#include <chrono>
#include <memory>
#include <stdexcept>
#include <string>

#include "support/temp_directory.h"

namespace troupe {

struct CertificateOptions {
  std::string names = "DNS:localhost,IP:127.0.0.1,IP:::1";
  std::chrono::seconds lifetime = std::chrono::hours(1);  // From now; if negative, it has expired.
};

// A throwaway certificate authority. Its files go when it does.
class TestAuthority {
 public:
  // Makes a server's certificate and key. The result suits both ends: its `ca` is this authority.
  TlsConfig Issue(const CertificateOptions& options = {}) {
    const std::string name = "server-" + std::to_string(serial_);
    const Key key = NewKey();
    const Certificate certificate = Sign(*key, name, NID_subject_alt_name, options.names, options.lifetime);
    const auto write_key = [&](BIO* to) {
      return PEM_write_bio_PrivateKey(to, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
    };
    return {Save(name + ".pem", *certificate), Save(name + ".key", write_key), ca_};
  }

 private:
  using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
  using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;

  static void Require(bool done) {
    if (!done) throw std::runtime_error("cannot make a test certificate");
  }

  static Key NewKey() { return {EVP_EC_gen("P-256"), EVP_PKEY_free}; }

  static void SetName(X509_NAME* name, const std::string& text) {
    const auto* bytes = reinterpret_cast<const unsigned char*>(text.c_str());
    Require(X509_NAME_add_entry_by_NID(name, NID_commonName, MBSTRING_ASC, bytes, -1, -1, 0) == 1);
  }

  Certificate Sign(EVP_PKEY& key, const std::string& name, int extension_id, const std::string& extension_value,
                   std::chrono::seconds lifetime) {
    Certificate made(X509_new(), X509_free);
    X509_set_version(made.get(), X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(made.get()), serial_++);
    X509_gmtime_adj(X509_getm_notBefore(made.get()), -std::chrono::seconds(std::chrono::days(1)).count());
    X509_gmtime_adj(X509_getm_notAfter(made.get()), lifetime.count());
    SetName(X509_get_subject_name(made.get()), name);
    SetName(X509_get_issuer_name(made.get()), name_);
    X509_set_pubkey(made.get(), &key);
    const std::unique_ptr<X509_EXTENSION, decltype(&X509_EXTENSION_free)> extension(
        X509V3_EXT_conf_nid(nullptr, nullptr, extension_id, extension_value.c_str()), X509_EXTENSION_free);
    Require(extension && X509_add_ext(made.get(), extension.get(), -1) == 1);
    Require(X509_sign(made.get(), key_.get(), EVP_sha256()) > 0);
    return made;
  }

  std::string Save(const std::string& file, const auto& write) const {
    const std::string path = directory_.Path() + "/" + file;
    const std::unique_ptr<BIO, decltype(&BIO_free)> bio(BIO_new_file(path.c_str(), "w"), BIO_free);
    Require(bio && write(bio.get()) == 1);
    return path;
  }

  std::string Save(const std::string& file, X509& certificate) const {
    return Save(file, [&](BIO* to) { return PEM_write_bio_X509(to, &certificate); });
  }

  TempDirectory directory_;
  std::string name_ = std::filesystem::path(directory_.Path()).filename();
  int serial_ = 1;
  Key key_ = NewKey();
  std::string ca_ =
      Save("ca.pem", *Sign(*key_, name_, NID_basic_constraints, "critical,CA:TRUE", std::chrono::days(1)));
};

}  // namespace troupe
